/*
 * The state behind engine.h and recorder.h.
 *
 * A recorder is of one of two kinds: user/ drains rings in shared memory, and kernel/ drains a tracefs
 * instance. `struct recorder` has only what they share, and reaches the rest through `struct recorder_kind`.
 *
 * Locks are taken in this order: the engine's, that of programs/, a recorder's, the status lock, the death
 * watch's, a catalog's.
 */
#pragma once

#include "session/clock.h"
#include "session/deaths.h"
#include "session/engine.h"
#include "session/output.h"

struct engine {
	pthread_mutex_t lock; /* guards the probing, and the rules' settings */
	struct probing *probing;
	struct programs *programs;
	struct resolve_options resolve;
	VEC(struct recorder *) recorders; /* those that have rules */
	bool rules_changed;
	uint64_t next_survey;	    /* by monotonic_now() */
	size_t active_probes;	    /* the active rules that patch code */
	_Atomic bool patches_first; /* tracepoints are about to be switched on that need the runtime */
	const struct recorder *nest_owners[NEST_LIMIT]; /* NULL for a number that is free */
	uint32_t last_nest;

	struct death_watch deaths;

	pthread_mutex_t status_lock; /* guards this group, and the status of every rule */
	size_t recorder_count;
	struct clock_sample first_sample;
	struct trace_clock clock;
	/* These two hold while there are recorders, which read them with no lock. */
	struct clock_sample anchor;
	struct timebase timebase;

	int must_end; /* an eventfd that ends the thread; -1 if there is no thread */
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
	struct sampler *sampler;    /* there too, if the rule is sampled */
	size_t source;		    /* its number in the recorder's catalog */
	struct arena arena; /* keeps old settings too, as they describe events that are still buffered */
	const struct field *context_fields;
	size_t context_count;
	uint64_t settings_hash;

	/* For survey.c. The first two change under both the engine's lock and the status lock. */
	bool is_configured_on;
	bool is_in_force; /* every process that it selected has been given it, so any other is late */
	unsigned excused_surveys;
	bool is_counted; /* among the engine's `active_probes` */

	uint64_t active_since; /* in the ticks of /proc/PID/stat */
	bool was_placed;
	char *problem;	     /* with placing its probe */
	char *event_problem; /* with some of the tracepoints that it matches */
	bool is_shared;
	char *count_note;
	VEC(struct known_process) processes;
};

struct recorder_kind {
	enum ctf_domain domain;
	struct error *(*set_up)(struct recorder *recorder); /* runs while the clock is being measured */
	struct error *(*begin)(struct recorder *recorder);  /* runs after that, and may start a thread */
	void (*wake)(struct recorder *recorder);	    /* makes that thread notice `must_end` */
	void (*tear_down)(struct recorder *recorder);	    /* runs even if set_up() or begin() failed */

	/* These are called with the recorder's lock. */
	struct error *(*drain)(struct recorder *recorder, bool flushes);
	void (*restart)(struct recorder *recorder); /* forgets its streams, as a new trace begins */
	struct error *(*snapshot)(struct recorder *recorder, struct ctf_writer *writer, uint64_t max_size,
				  uint64_t until);
	void (*count)(struct recorder *recorder); /* brings the catalog's counts up to date */
	void (*add_totals)(struct recorder *recorder, struct recorder_totals *totals);

	/* These are called with the engine's lock. */
	void (*add_rule)(struct engine_rule *rule);
	void (*remove_rule)(struct engine_rule *rule);
	void (*apply)(struct recorder *recorder); /* may be NULL, like the next */
	void (*follow_cgroups)(struct engine_rule *rule, const struct cgroup_changes *changes);
	/* These are called with no lock. */
	struct error *(*configure)(struct engine_rule *rule, const struct rule_settings *settings);
	void (*silence)(struct recorder *recorder);
};

extern const struct recorder_kind user_recorder_kind;
extern const struct recorder_kind kernel_recorder_kind;

struct recorder {
	const struct recorder_kind *kind;
	union {
		struct user_recorder *user;
		struct kernel_recorder *kernel;
	};
	struct engine *engine;
	struct recorder_options options;
	char *name;
	bool keeps_buffers; /* it is for snapshots: it began with neither a sink nor a flush period */
	struct catalog catalog;
	struct death_log deaths;
	VEC(struct engine_rule *) rules; /* under the engine's lock */
	struct trace_clock clock;

	pthread_mutex_t lock; /* guards this group */
	struct ctf_sink *sink;
	struct trace_output output;
	struct error *failure; /* the sink's first error, or NULL */
	uint64_t recorded_at_failure;
	uint64_t undelivered;	  /* events that were lost when earlier sinks failed */
	uint64_t dropped;	  /* events that the user had thrown away, as with `clear` */
	uint64_t first_metadata;  /* see struct chunk_status */
	uint64_t end;		  /* no event after this tick is read */
	string_list earlier_gaps; /* with `keeps_history` */
	bool has_trigger_source;
	size_t trigger_source;
	uint64_t next_skips; /* the earliest time at which a flush notes skipped hits again */

	int ended; /* the eventfd of recorder_descriptor() */
	_Atomic bool must_end;
	bool has_thread;
	pthread_t thread;
};

/* engine.c. Adding a recorder gives it the engine's clock, and removing it removes its rules. */
struct error *engine_add_recorder(struct recorder *recorder);
void engine_remove_recorder(struct recorder *recorder);
/* Call this after the rule's `is_active` has changed. */
void engine_count_probe(struct engine_rule *rule);

/* rule.c */
uint64_t rule_settings_hash(const struct rule_settings *settings);
void rule_take_selection(struct engine_rule *rule, const struct selection *selection);
void rule_destroy(struct engine_rule *rule);
/* Adds to the rule's status what came of it in one process. */
void rule_report_process(struct probe_rule *given, const struct rule_report *report);
/* Adds what came of the tracepoints or kernel events that it matches. `problem` may be NULL. */
void rule_report_events(struct engine_rule *rule, bool was_placed, bool is_shared, const char *problem);

/* survey.c: engine_settle(), for one who has the engine's lock. */
void engine_settle_locked(struct engine *engine);
/* Notes the gap that a late process leaves in a service's trace. It needs the status lock. */
void rule_note_latecomer(struct engine_rule *rule, pid_t pid, const char *name);

/* recorder.c */
struct error *recorder_start_thread(struct recorder *recorder, void *(*run)(void *recorder));
/* How many of a source's events have been read, or would be in a snapshot. */
uint64_t recorder_count(struct recorder *recorder, size_t source);
/* Reads the finished sub-buffers or, with `flushes`, everything. This and the rest need the lock. */
void recorder_drain(struct recorder *recorder, bool flushes);
/* Flushes the writer, and tells the sink that it has every event up to `now`. */
struct error *recorder_flush(struct recorder *recorder, uint64_t now);
/* Keeps an error of the sink, and stops writing to it. NULL does nothing. */
void recorder_note_failure(struct recorder *recorder, struct error *error);
