/* The state behind engine.h and recorder.h. Locks are taken in the order engine, programs, recorder, status,
 * catalog.
 */
#pragma once

#include "session/clock.h"
#include "session/engine.h"
#include "session/programs/programs.h"
#include "session/ring_reader.h"

struct engine {
	pthread_mutex_t lock; /* for the probing, and for the rules' settings */
	struct probing *probing;
	struct programs *programs;
	struct resolve_options resolve;
	VEC(struct recorder *) recorders; /* those that have rules, and whose kind has apply() */
	bool follows_children;
	bool rules_changed;
	size_t active_probes; /* the active rules that are not for events */
	size_t recorder_count;

	struct clock_sample first_sample;
	pthread_mutex_t status_lock; /* for the clock and the count above, and for what the rules report */
	struct trace_clock clock;
	struct ctf_clock anchor;

	int must_end; /* an eventfd, where there is a thread; else -1 */
	pthread_t thread;
};

struct known_process {
	struct rule_process shown;
	uint64_t start_time;
};

struct engine_rule {
	struct probe_rule rule;
	struct recorder *recorder;
	struct kernel_rule *kernel; /* in a recorder of that kind */
	size_t source;
	struct arena
		arena; /* old settings stay, since events that are still buffered are described by them */
	const struct field *context_fields;
	size_t context_count;
	uint64_t settings_hash;

	uint64_t active_since; /* in the ticks of /proc/PID/stat */
	bool was_placed;
	char *problem;
	char *event_problem; /* with some of the tracepoints that it matches */
	bool is_shared;
	VEC(struct known_process) processes;
};

/* All in which recorders of user space and of the kernel differ. */
struct recorder_kind {
	enum ctf_domain domain;
	struct error *(*set_up)(struct recorder *recorder); /* before it has a clock or a trace, */
	struct error *(*begin)(struct recorder *recorder);  /* and after */
	void (*tear_down)(struct recorder *recorder);	    /* also after those have failed */
	void *(*run)(void *recorder);			    /* its thread, until `must_end` */
	void (*wake)(struct recorder *recorder);

	/* With the recorder's lock. */
	struct error *(*read)(struct recorder *recorder, bool flushes);
	void (*restart)(struct recorder *recorder); /* there is a new trace, with no streams */
	struct error *(*peek)(struct recorder *recorder, struct ctf_writer *writer, uint64_t max_size);
	void (*count)(struct recorder *recorder); /* brings the catalog's counts up to date */
	void (*add_totals)(struct recorder *recorder, struct recorder_totals *totals);

	/* With the engine's lock. */
	void (*add_rule)(struct engine_rule *rule);
	void (*remove_rule)(struct engine_rule *rule);
	void (*apply)(struct recorder *recorder); /* or NULL */
	/* With neither. */
	struct error *(*configure)(struct engine_rule *rule, const struct rule_settings *settings);
	void (*silence)(struct recorder *recorder);
};

extern const struct recorder_kind user_recorder_kind;
extern const struct recorder_kind kernel_recorder_kind;

struct recorder {
	const struct recorder_kind *kind;
	struct kernel_recorder *kernel; /* if it is of that kind */
	struct engine *engine;
	struct recorder_options options;
	char *name;
	bool keeps_buffers; /* for snapshots: it began with neither a sink nor a timer */
	struct catalog catalog;
	VEC(struct engine_rule *) rules; /* under the engine's lock */
	struct trace_clock clock;
	struct ctf_clock anchor;
	/* Of tracepoints, under the lock of programs: see programs/enabling.c. */
	struct arena declarations;
	struct map declared;
	struct map declared_sizes; /* by user */

	pthread_mutex_t lock; /* for the rest */
	struct ctf_sink *sink;
	struct error *failure; /* the sink's */
	uint64_t recorded_at_failure;
	uint64_t undelivered; /* for earlier sinks' failures */
	uint64_t dropped;     /* on purpose */
	struct reading reading;
	VEC(struct ring_reader) readers;
	size_t channels_read; /* how many of the catalog's `channels` have readers; the rest are for programs
			       */
	uint64_t lost_by_ended; /* in programs whose readers have gone */
	uint64_t horizon;	/* no later event is read from the rings */
	uint8_t smallest_ring_shift;
	uint64_t counted_heads; /* a sum of them when the events were last counted, */
	uint64_t next_count;	/* and the time before which that is not repeated */

	int ended; /* an eventfd */
	bool must_end;
	bool has_thread;
	pthread_t thread;
};

/* engine.c: a recorder joins with the clock that it will use, and leaves with its rules. */
void engine_enrol(struct recorder *recorder);
void engine_dismiss(struct recorder *recorder);
/* After the rule's `is_active` has changed. */
void engine_count_probe(const struct engine_rule *rule);

/* rule.c */
uint64_t rule_settings_hash(const struct rule_settings *settings);
void rule_take_selection(struct engine_rule *rule, const struct selection *selection);
struct error *user_rule_configure(struct engine_rule *rule, const struct rule_settings *settings);
void rule_destroy(struct engine_rule *rule);
/* What has come of the rule in a program that links libsonde. */
void rule_report_events(struct engine_rule *rule, const struct rule_report *outcome, bool is_shared);

/* user_recorder.c */
struct error *recorder_buffers(struct recorder *recorder, struct buffer_owner owner, const struct map *mapped,
			       const struct shared_file **file, ino_t *former);
void recorder_lose(struct recorder *recorder, uint64_t count);

/* recorder.c */
/* How many of a source's events have been read, or would be in a snapshot. */
uint64_t recorder_count(struct recorder *recorder, size_t source);

/* drain.c. Each but the thread's own needs the recorder's lock. */
struct error *drain_start(struct recorder *recorder);
/* For a companion; these take its lock. The first reads up to a time and a count, and gives the count. */
uint64_t drain_until(struct recorder *recorder, uint64_t time, uint64_t limit);
uint64_t drain_backlog(struct recorder *recorder);
void *drain_main(void *argument);
struct error *drain_rings(struct recorder *recorder, bool flushes);
/* Keeps a failure of the sink, or NULL, in the recorder. */
void drain_note(struct recorder *recorder, struct error *error);
void drain_wake(struct recorder *recorder);
void drain_add_readers(struct recorder *recorder);
/* Reads the finished sub-buffers, or everything. A failure of the sink is kept in the recorder. */
void drain_read(struct recorder *recorder, bool flushes);

/* bequests.c */
/* Reads the rings of the programs that have ended, and lets go of them. It needs the recorder's lock. */
struct error *bequests_read(struct recorder *recorder);
/* Where buffers are kept for snapshots, lets go of the oldest of those, unless the recorder is busy. */
void recorder_tidy(struct recorder *recorder);
