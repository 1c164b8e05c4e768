/*
 * The kinds of event in one channel. Records in a ring have no length, so a reader can find the next one only
 * by knowing the layout of this one. The catalog gives each kind an id and such a layout. It also owns the
 * channel's shared memory, where it sets the word for each id that tells probes whether that event is on.
 */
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

/* One part of an event's layout: `size` fixed bytes, and then perhaps something whose size varies. */
struct stride {
	uint32_t size;
	enum {
		THEN_NOTHING,
		THEN_STRING,
		THEN_STATUS,
		THEN_SEQUENCE,
		THEN_REPEAT, /* a sequence whose elements vary in size, and have strides of their own */
		THEN_CHOICE  /* a variant; the strides of each member follow one that only counts them */
	} then;
	uint32_t skipped; /* how many of the next strides are the optional value, one element, or the members
			   */
	uint32_t element_size; /* of a sequence; of a variant, the size of its index */
};

#define SIZE_VARIES UINT32_MAX

struct catalog_entry {
	uint64_t count;
	uint32_t size; /* or SIZE_VARIES */
	/* If set, the next id is this event without status bytes: traces use it when no value is missing. */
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
	uint64_t lost_by_ended; /* in programs that have exited */
};

/* For skips.h. */
struct catalog_sampler {
	size_t source;
	const char *text;
	struct sampler *own;
	uint64_t skipped_by_ended; /* in programs that have exited */
	uint64_t noted;		   /* in traces */
};

typedef VEC(struct channel *) channel_list;

struct catalog {
	struct channel_geometry geometry;
	catalog_entries entries; /* by id; only the thread that drains uses this */
	struct load_log loads;
	struct gap_log gaps;

	pthread_mutex_t lock; /* guards the rest, and is never held for long */
	struct arena arena;
	struct map ids;
	catalog_entries added;
	VEC(struct catalog_key) keys;	      /* by id */
	VEC(bool) is_on;		      /* by source */
	VEC(struct catalog_sampler) samplers; /* by number */
	channel_list channels;
	channel_list programs; /* those of programs that link libsonde, oldest first */
};

void catalog_init(struct catalog *catalog, struct channel_geometry geometry);
/* Destroys the channels too. */
void catalog_deinit(struct catalog *catalog);
/* Takes over the channel, and switches on in it the events that are on in the others. */
void catalog_add_channel(struct catalog *catalog, struct channel *channel);
/* Returns the channel with that index, or NULL past the last. */
struct channel *catalog_channel(struct catalog *catalog, size_t index);
/* The first of these takes over a program's channel, and the second destroys it. */
void catalog_add_program(struct catalog *catalog, struct channel *channel);
void catalog_remove_program(struct catalog *catalog, const struct channel *channel);
struct channel *catalog_program(struct catalog *catalog, size_t index);
/* Returns the number of a new source: a rule's events, which go on and off together. It begins off. */
size_t catalog_add_source(struct catalog *catalog);
void catalog_switch(struct catalog *catalog, size_t source, bool is_on);
/* Whether any source is on. */
bool catalog_is_on(struct catalog *catalog);
/* Whether so many ids are still free. It needs the lock. */
bool catalog_has_ids(const struct catalog *catalog, size_t count);
/* Switches every source off. */
void catalog_close(struct catalog *catalog);
/* Gives the event an id, or the id that it has from that source. Its types must outlast the catalog. */
struct error *catalog_add(struct catalog *catalog, size_t source, const struct event_description *event,
			  struct event_binding *binding);
/* Returns how many of the source's events the writers could not find room for. */
uint64_t catalog_losses(struct catalog *catalog, size_t source);
/* Whether a channel counts fewer losses by ring than by event, which only damage can cause. */
bool catalog_has_lost_counts(struct catalog *catalog);
/* The most bytes that any ring has which have not been read. */
uint32_t catalog_fullest_ring(struct catalog *catalog);
/* Moves the events that were added meanwhile into `entries`. */
void catalog_catch_up(struct catalog *catalog);
/* Returns false if the bytes are no such event. Sets `*is_whole` if no value is missing or cut. */
bool catalog_skip_event(const struct catalog_entry *entry, struct cursor *cursor, bool *is_whole);
/* Copies a whole event's fields down to `to`, without status bytes. Returns the end of the copy. */
uint8_t *catalog_make_plain(const struct catalog_entry *entry, const uint8_t *from, uint8_t *to);
