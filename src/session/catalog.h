/* A channel's events: their ids, and how to step over each one in a buffer. */
#pragma once

#include "base/cursor.h"
#include "base/lock.h"
#include "base/map.h"
#include "base/vec.h"
#include "ctf/writer.h"
#include "process/probing.h"
#include "session/channel.h"
#include "session/gap_log.h"
#include "session/load_log.h"

/* One step over an event's bytes: `size` of them, and then perhaps something whose size varies. */
struct stride {
	uint32_t size;
	enum {
		THEN_NOTHING,
		THEN_STRING,
		THEN_STATUS,
		THEN_SEQUENCE
	} then;
	uint32_t skipped;      /* the strides that a missing value lacks */
	uint32_t element_size; /* of a sequence */
};

#define SIZE_VARIES UINT32_MAX

struct catalog_entry {
	uint64_t count;
	uint32_t size; /* or SIZE_VARIES */
	/* The next id is the same event with no optional values, as which the trace shows a hit that lacks
	 * nothing. */
	bool has_plain_twin;
	uint32_t stride_count;
	const struct stride *strides;
	const struct event_description *description;
	size_t source;
};

typedef VEC(struct catalog_entry) catalog_entries;

struct catalog_key {
	uint32_t key;
	size_t source;
	uint64_t lost_by_ended; /* in programs whose channels have gone */
};

typedef VEC(struct channel *) channel_list;

struct catalog {
	struct channel_geometry geometry;
	catalog_entries entries; /* by id; for whoever is reading the rings */
	struct load_log loads;
	struct gap_log gaps;

	pthread_mutex_t lock; /* for the rest; never held for long */
	struct arena arena;
	struct map ids;
	catalog_entries added;
	VEC(struct catalog_key) keys; /* by id */
	VEC(bool) is_on;	      /* by source */
	channel_list channels;
	channel_list programs; /* their channels, oldest first; the switches are not in those */
};

void catalog_init(struct catalog *catalog, struct channel_geometry geometry);
/* Destroys the channels too. */
void catalog_deinit(struct catalog *catalog);
/* Takes the channel, and gives it the switches that the others have. */
void catalog_add_channel(struct catalog *catalog, struct channel *channel);
/* The channel at that place, or NULL. */
struct channel *catalog_channel(struct catalog *catalog, size_t index);
/* Takes a program's channel, and destroys it. */
void catalog_add_program(struct catalog *catalog, struct channel *channel);
void catalog_remove_program(struct catalog *catalog, const struct channel *channel);
struct channel *catalog_program(struct catalog *catalog, size_t index);
/* A source's events are on or off together. It begins off. */
size_t catalog_add_source(struct catalog *catalog);
void catalog_switch(struct catalog *catalog, size_t source, bool is_on);
/* Switches every source off. */
void catalog_close(struct catalog *catalog);
/* An equal event of the same source keeps its id. What it points to must last. */
struct error *catalog_add(struct catalog *catalog, size_t source, const struct event_description *event,
			  struct event_binding *binding);
/* The writers' count of the source's events that found no room. */
uint64_t catalog_losses(struct catalog *catalog, size_t source);
/* Whether a channel's counts of losses by ring are less than those by event, which shows damage. */
bool catalog_has_lost_counts(struct catalog *catalog);
/* Brings `entries` up to date. */
void catalog_catch_up(struct catalog *catalog);
/* False if the bytes are not such an event. `is_whole` if no value is missing or cut. */
bool catalog_skip_event(const struct catalog_entry *entry, struct cursor *cursor, bool *is_whole);
/* Moves a whole event's bytes down to `to`, as those of its plain twin. Returns their end. */
uint8_t *catalog_make_plain(const struct catalog_entry *entry, const uint8_t *from, uint8_t *to);
