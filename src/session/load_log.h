/* Gathers, for a channel's traces, the notes of ctf/loads.h. Thread-safe. */
#pragma once

#include "base/lock.h"
#include "ctf/writer.h"
#include "process/probing.h"

/* Start with `{ .lock = PTHREAD_MUTEX_INITIALIZER }`. */
struct load_log {
	pthread_mutex_t lock;
	bool has_addresses; /* in some event; until then, processes are noted without their objects */
	struct buffer objects;
	struct map object_numbers; /* each plus one */
	VEC(struct load_entry *) entries;
	struct map latest; /* a pid's entry */
	size_t kept;	   /* by the last pruning */
	uint64_t serial;   /* of the newest entry */
};

/* How much of it a trace has. Zeroed for a new one. */
struct load_log_mark {
	size_t object_bytes;
	uint64_t serial;
};

void load_log_deinit(struct load_log *log);
void load_log_expect(struct load_log *log, const struct event_description *event);

/* Times are by the trace's clock. */
void load_log_add_objects(struct load_log *log, uint64_t time, const struct loaded_objects *loaded);
/* A process whose loader is not watched: only what it can never unload is noted, and only if `may_read_maps`.
 */
void load_log_add_program(struct load_log *log, uint64_t time, pid_t pid, const struct procfs_stat *stat,
			  bool may_read_maps);
/* No loader is watched from `time` on; 0 if that began at an unknown time. */
void load_log_stop_watching(struct load_log *log, uint64_t time);

void load_log_write(struct load_log *log, struct load_log_mark *mark, struct ctf_writer *writer);
