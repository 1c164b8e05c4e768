/*
 * Notices that a traced process has died of a signal, and writes the event `sonde:killed`. Thread-safe.
 *
 * Sonde is neither the parent nor the tracer of most processes, so it cannot wait for them. It holds a pidfd
 * of each, which becomes readable at the end. /proc then has the status until the parent collects it, and
 * since Linux 6.15 the pidfd has it from then on.
 */
#pragma once

#include "base/lock.h"
#include "process/procfs/procfs.h"
#include "session/recorder.h"

struct watched_process {
	struct recorder *recorder;
	struct death process; /* so far with no signal or time */
	uint64_t start_time;
	int descriptor; /* a pidfd; -1 if there is none to be had */
	bool has_sites;
};

/* An engine's processes. A process is here once for each recorder that traces it. */
struct death_watch {
	pthread_mutex_t lock;
	int ended; /* an epoll descriptor, which is readable when death_watch_collect() has work */
	VEC(struct watched_process) processes;
	uint64_t next_search;
};

void death_watch_init(struct death_watch *watch);
void death_watch_deinit(struct death_watch *watch);
/* Does nothing new for a process that the recorder watches already. */
void death_watch_add(struct death_watch *watch, struct recorder *recorder, pid_t pid,
		     const struct procfs_stat *stat, bool has_sites);
/* Adds the forks that have been made since that start time, as they inherit probes and say nothing. */
void death_watch_add_forks(struct death_watch *watch, uint64_t since);
/* Gives the deaths so far to their recorders. */
void death_watch_collect(struct death_watch *watch);
/* The same for a child of Sonde's, whose status is known. */
void death_watch_note(struct death_watch *watch, pid_t pid, int status);
void death_watch_forget(struct death_watch *watch, const struct recorder *recorder);

/* A recorder's deaths. Start with `{ .lock = PTHREAD_MUTEX_INITIALIZER }`. */
struct death_log {
	pthread_mutex_t lock;
	death_list deaths; /* the latest */
	size_t written;
	/* The rest is under the recorder's lock. */
	struct event_binding event;	  /* its key is 0 until it is in the catalog */
	struct ctf_stream_writer *stream; /* in the recorder's present trace, or NULL */
};

/* The rest need the recorder's lock. This one adds the event to the catalog, if there has been a death. */
struct error *deaths_declare(struct recorder *recorder);
/* Writes those that no trace has yet. */
struct error *deaths_write(struct recorder *recorder);
/* Writes all up to that tick to a snapshot, which has had the catalog's events since deaths_declare(). */
struct error *deaths_copy(struct recorder *recorder, struct ctf_writer *snapshot, uint64_t until);
/* For a new trace, which gets none of those so far. */
void deaths_restart(struct recorder *recorder);
