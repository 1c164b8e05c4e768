/*
 * The recorder of user space. Its buffers are rings in shared memory: one set for each user whose processes
 * have probes, and one for each program that links libsonde. The catalog owns them, and this reads them.
 */
#pragma once

#include "session/aggregating/harvest.h"
#include "session/state.h"
#include "session/user/ring_reader.h"

struct user_recorder {
	/* Under the lock of programs/: the tracepoints that programs/enabling.c has put in the catalog. */
	struct arena declarations;
	struct map declared;
	struct map declared_sizes; /* by user */

	struct harvest harvest;

	/* Under the recorder's lock. */
	struct reading reading;
	VEC(struct ring_reader) readers; /* one for each ring; those of one channel are adjacent */
	size_t channels_read;		 /* how many of the catalog's `channels` have readers */
	uint64_t lost_by_ended;		 /* in exited programs, whose readers have gone */
	uint64_t horizon;		 /* no later event is read from the rings */
	bool is_polling; /* a flush is only the periodic one, which need not harvest the tables */
	uint8_t smallest_ring_shift;
	uint64_t counted_heads; /* the sum of the rings' heads when the events were last counted */
	uint64_t next_count;	/* the earliest time at which they are counted again */
};

/* rules.c */
void user_rule_add(struct engine_rule *rule);
struct error *user_rule_configure(struct engine_rule *rule, const struct rule_settings *settings);

/* recorder.c: finds or makes the buffers for an owner's processes, as `struct probe_rule` asks. */
struct error *user_rule_buffers(struct probe_rule *rule, struct buffer_owner owner, const struct map *mapped,
				const struct shared_file **file, ino_t *former);

/* drain.c */
void *user_recorder_run(void *argument);
void user_recorder_wake(struct recorder *recorder);
/* These two need the recorder's lock. */
struct error *user_recorder_drain(struct recorder *recorder, bool flushes);
void user_recorder_add_readers(struct recorder *recorder);
/* These two are for the kernel's recorder: see `companion`. Each returns a count of events. */
uint64_t user_recorder_drain_until(struct recorder *recorder, uint64_t time, uint64_t limit);
uint64_t user_recorder_backlog(struct recorder *recorder);

/* exited.c */
/* Reads the rings of the programs that have exited, and frees them. It needs the recorder's lock. */
struct error *user_recorder_drain_exited(struct recorder *recorder);
/* Where such rings are kept for snapshots, frees the oldest, unless the recorder is busy. */
void user_recorder_trim_exited(struct recorder *recorder);
