/* The state behind unattended.h. Its thread has it to itself until unattended_finish(). */
#pragma once

#include "session/archive.h"
#include "session/retention.h"
#include "session/unattended/unattended.h"
#include "session/watcher.h"

struct unattended {
	const struct unattended_options *options;
	struct recorder *recorders[CTF_DOMAIN_COUNT]; /* NULL for a domain that has no source */
	size_t recorder_count;
	struct retention retention;
	struct unattended_totals totals;
	struct error *failure;
	bool has_warned_of_size;

	/* For chunks.c. */
	struct ctf_sink *sinks[CTF_DOMAIN_COUNT];
	uint64_t rotation_size; /* of each domain's trace, or 0 */
	uint64_t rotation_due;	/* by monotonic_now() */
	time_t chunk_begin;
	uint64_t archived_events;
	uint64_t metadata_size; /* that the open chunk began with */
	bool is_last_chunk;

	/* For snapshots.c and the triggers. */
	struct watcher *watchers[TRIGGER_ACTION_COUNT];
	struct engine_rule **rules; /* by trigger */
	uint64_t snapshot_size;	    /* of each domain's trace */
	struct pace pace_of_hits;
	struct pace pace_of_deaths;
	uint64_t latest_deaths[CTF_DOMAIN_COUNT];

	int must_look; /* these two are eventfds */
	int ended;
	_Atomic bool must_end;
	bool has_thread;
	pthread_t thread;
};

/* chunks.c */
struct error *chunks_prepare(struct unattended *unattended, struct recorder_options *options,
			     struct ctf_sink **sink);
/* Rotates once, if that is due. */
struct error *chunks_rotate(struct unattended *unattended);
struct error *chunks_finish(struct unattended *unattended);

/* snapshots.c */
struct error *snapshots_prepare(struct unattended *unattended, struct recorder_options *options);
struct error *snapshots_take(struct unattended *unattended, const struct hit *cause);

/* Removes old traces until `room` more bytes fit, and warns once if they cannot. */
static inline void unattended_make_room(struct unattended *unattended, uint64_t room)
{
	if (retention_make_room(&unattended->retention, room) || unattended->has_warned_of_size ||
	    !unattended->options->max_size)
		return;
	unattended->has_warned_of_size = true;
	say("--max-size may be exceeded, since each trace needs room for its names and symbols; give a "
	    "larger size");
}
