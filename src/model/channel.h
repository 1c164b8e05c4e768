/*
 * A channel's shared memory: the event switches, then a control block and a ring of bytes for each lane of
 * each CPU. Lane 0 is written inside rseq sections. Threads without rseq lock one of the others, whose pages
 * are never touched otherwise. A channel that aggregates also has a table (table.h) for each ring, before the
 * rings' bytes.
 *
 * A ring is a run of sub-buffers, each a struct sub_buffer and then whole records (record.h). All that lies
 * before `head` is complete. Any traced program can write anything here, so each side keeps the geometry to
 * itself and masks every position.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "machine/machine.h"
#include "model/table.h"

#define CHANNEL_EVENT_LIMIT (1 << 18)
#define CHANNEL_LANES 4

_Static_assert(CHANNEL_EVENT_LIMIT >> ROW_BYTES_SHIFT == 1, "a row's tag has room for an id");

enum channel_mode {
	CHANNEL_DISCARD,   /* a full ring loses the new event */
	CHANNEL_BLOCKING,  /* the writer waits for room, while the consumer lives */
	CHANNEL_OVERWRITE, /* the oldest sub-buffer is lost */
};

struct channel_geometry {
	uint32_t cpu_count;
	uint8_t ring_shift; /* 30 at most */
	uint8_t sub_buffer_shift;
	uint8_t mode;
	uint8_t table_shift;	      /* 0 if it has no tables; all of them end within 2 GB */
	uint32_t blocking_timeout_us; /* 0 for none */
};

/* A writer is a pid and a thread's own id, in one word. Both are below 2^22. */
#define WRITER_PID_SHIFT 22
#define WRITER(pid, tid) ((uint64_t)(pid) << WRITER_PID_SHIFT | (tid))
#define WRITER_PID(writer) ((uint32_t)((writer) >> WRITER_PID_SHIFT) & 0x3fffff)
#define WRITER_TID(writer) ((uint32_t)(writer)&0x3fffff)
/*
 * A PID namespace can give a new thread the id of one that has just ended, while the ids that Sonde sees for
 * them differ. So a ring remembers its last writer together with a serial number, which the two never share.
 */
#define WRITER_SERIAL(number) ((uint64_t)(number) << 2 * WRITER_PID_SHIFT)
/* Set in a lock if its holder's ids are valid for the consumer, which may then free a dead thread's lock. */
#define LOCK_VISIBLE ((uint64_t)1 << 63)

#define RING_CONTROL_SHIFT 7
/* What committing one event adds to `head`, besides its size. */
#define HEAD_ONE_EVENT ((uint64_t)1 << 32)

struct ring {
	uint64_t head; /* events so far in the upper half, bytes so far in the lower; each wraps by itself */
	uint64_t writer; /* the thread that may use a compact header next, with its serial; or 0 */
	uint32_t epoch;	 /* the upper half of the time, for which that holds */
	uint64_t lost;
	uint64_t lock;	/* not in lane 0 */
	uint64_t stuck; /* in lane 1: the state of this CPU's lanes when a wait for a lane last timed out */
	_Alignas(64) uint32_t tail; /* bytes consumed so far */
};

_Static_assert(sizeof(struct ring) == 1 << RING_CONTROL_SHIFT, "generated code finds a ring by a shift");

struct sub_buffer {
	uint64_t events_before;
	uint64_t lost_before;
};

/* An event's switch: see `keys`. */
struct event_binding {
	uint32_t id;
	uint32_t key;
};

struct channel_header {
	/*
	 * An event is on while its word holds its key, a hash of its layout and the geometry. So code left
	 * from an earlier recording, where the id meant something else, writes nothing.
	 */
	uint32_t keys[CHANNEL_EVENT_LIMIT];
	uint64_t losses[CHANNEL_EVENT_LIMIT]; /* the losses that the rings count, but by event id */
	/* A futex. While it is set, the consumer does not poll, and whoever fills a sub-buffer must wake it.
	 */
	uint32_t consumer_sleeps;
	struct ring rings[];
};

static inline size_t channel_ring_count(struct channel_geometry geometry)
{
	return (size_t)geometry.cpu_count * CHANNEL_LANES;
}

static inline size_t channel_ring_index(struct channel_geometry geometry, uint32_t lane, uint32_t cpu)
{
	return (size_t)lane * geometry.cpu_count + cpu;
}

static inline size_t channel_table_offset(struct channel_geometry geometry, size_t ring_index)
{
	return sizeof(struct channel_header) + channel_ring_count(geometry) * sizeof(struct ring) +
	       ring_index * table_size(geometry.table_shift);
}

static inline struct table *channel_table(struct channel_header *channel, struct channel_geometry geometry,
					  size_t ring_index)
{
	return (struct table *)((uint8_t *)channel + channel_table_offset(geometry, ring_index));
}

static inline size_t channel_data_offset(struct channel_geometry geometry, size_t ring_index)
{
	size_t header = channel_table_offset(geometry, channel_ring_count(geometry));
	return (header + MACHINE_MAX_PAGE - 1) / MACHINE_MAX_PAGE * MACHINE_MAX_PAGE +
	       (ring_index << geometry.ring_shift);
}

static inline size_t channel_size(struct channel_geometry geometry)
{
	return channel_data_offset(geometry, channel_ring_count(geometry));
}

/* Widens the 32-bit count of events in `head`, given the full count less than 2^32 events earlier. */
static inline uint64_t head_event_count(uint64_t head, uint64_t earlier)
{
	return earlier + (uint32_t)((head >> 32) - earlier);
}
