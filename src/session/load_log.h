/*
 * To turn an address in an event into a name, a reader must know which objects the process had loaded at that
 * time, and where. This log keeps that history for one channel, and writes it to each of the channel's traces
 * as the notes of ctf/loads.h. Thread-safe.
 */
#pragma once

#include "base/lock.h"
#include "ctf/loads.h"
#include "ctf/writer.h"
#include "process/probing.h"

/* Start with `{ .lock = PTHREAD_MUTEX_INITIALIZER }`. */
struct load_log {
	pthread_mutex_t lock;
	bool has_addresses;    /* some event has one; until then, no objects are noted */
	struct buffer objects; /* the notes that every trace gets: of objects, and of places in the kernel */
	struct map object_numbers; /* from an object's hash to its number plus one */
	VEC(struct load_entry *) entries;
	struct map latest; /* from a pid to its newest entry */
	size_t kept;	   /* how many entries the last pruning left */
	uint64_t serial;   /* of the newest entry */
};

/* How much of the log a trace has been given. It is zeroed for a new trace. */
struct load_log_mark {
	size_t object_bytes;
	uint64_t serial;
};

void load_log_deinit(struct load_log *log);
void load_log_expect(struct load_log *log, const struct event_description *event);

/* Times are by the trace's clock. */
void load_log_add_objects(struct load_log *log, uint64_t time, const struct loaded_objects *loaded);
/* For a process whose loader is not watched: notes only the objects that it can never unload. */
void load_log_add_program(struct load_log *log, uint64_t time, pid_t pid, const struct procfs_stat *stat,
			  bool may_read_maps);
void load_log_add_kernel_place(struct load_log *log, const struct ctf_kernel_place *place);
/* Notes that the process has ended, so that a later one with its pid is not taken for it. */
void load_log_add_end(struct load_log *log, uint64_t time, pid_t pid, uint64_t start_time);
/* Notes that dlclose() goes unseen from `time` on. That is 0 if it began at an unknown time. */
void load_log_stop_watching(struct load_log *log, uint64_t time);

/*
 * For a channel whose every trace would otherwise repeat thousands of ended processes. Call it when all
 * buffers have been read. It forgets those that had ended by the call before, since their events are then
 * written.
 */
void load_log_forget_ended(struct load_log *log);

void load_log_write(struct load_log *log, struct load_log_mark *mark, struct ctf_writer *writer);
