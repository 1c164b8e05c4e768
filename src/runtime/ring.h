/* The writer's side of a channel. It is built into two *hosts*: the runtime and libsonde. */
#pragma once

#include <linux/rseq.h>
#include <stdbool.h>

#include "model/channel.h"
#include "model/record.h"

#pragma GCC visibility push(hidden)

#define RING_HEADROOM (sizeof(struct sub_buffer) + sizeof(struct record_long))

/* A process and a thread, as the recorder sees them. */
struct event_ids {
	uint32_t pid;
	uint32_t tid;
};

struct ring_entry {
	struct channel_header *channel;
	struct channel_geometry geometry;
	uint32_t id;
	uint32_t max_size; /* of any event with this id */
	uint32_t key;
	const uint32_t *key_at; /* the recording has ended once this no longer holds the key */
	uint64_t writer;
	uint64_t serial;      /* a WRITER_SERIAL() */
	struct event_ids ids; /* for its header; if they are 0, the writer's */
	uint8_t *payload;     /* with RING_HEADROOM before it */
	size_t size;
	struct row_shape shape; /* if the payload is a row, for table_add() */
};

/* Writes the entry, or counts it as lost. */
void ring_write(struct ring_entry *entry, struct rseq *rseq);
void ring_lose(const struct ring_entry *entry);

struct wait_state {
	uint32_t beat;
	uint32_t quiet_us; /* since the heartbeat last changed */
	uint64_t waited_us;
};

/* The host supplies the rest. */
uint64_t ring_host_clock(const struct ring_entry *entry);
uint32_t ring_host_cpu(void);
void ring_host_wake(uint32_t *futex);
/* What to put in a lane's lock, or 0 if those lanes cannot be used. */
uint64_t ring_host_holder(const struct ring_entry *entry);
/* The first ring of one of those lanes, or NULL. */
uint8_t *ring_host_lane(const struct ring_entry *entry, uint32_t number);
/* Sleeps a little, or until the futex changes. False, with no sleep, once the consumer is dead or stalled. */
bool ring_host_await(const struct ring_entry *entry, struct wait_state *waiting, const uint32_t *futex,
		     uint32_t microseconds);

#pragma GCC visibility pop
