/*
 * The engine behind `record`, `trace` and the daemon. It has a clock, a recorder for each channel, and rules
 * that say what each recorder gets, and it brings processes and the kernel in line with those rules.
 *
 * Any thread may call it. Calls that change rules or processes run one at a time, and can take long. Calls
 * that only report never wait for them, nor do those of recorder.h, except recorder_destroy().
 */
#pragma once

#include "model/selection.h"
#include "process/probing.h"
#include "process/state/process_set.h"
#include "session/programs/programs.h"
#include "session/recorder.h"

/*
 * Call it with the signals blocked that its threads must not take. It uses SIGRTMAX, and chooses the clock.
 *
 * A daemon sets `identity` to any text that is the same from one run to the next, such as its folder. The
 * engine then has a thread that serves traced processes and finds new ones, and it begins by restoring those
 * that a killed daemon of the same identity left patched.
 */
struct error *engine_create(const struct probing_options *options, struct engine **engine);
/* Restores every process. Its recorders must have been destroyed. */
void engine_destroy(struct engine *engine);
/* An engine with no identity has no thread: its one user attaches, launches and serves through this. */
struct probing *engine_probing(struct engine *engine);

/* And it collects deaths through this (deaths.h). */
struct death_watch *engine_deaths(struct engine *engine);

/* The back end for programs that link libsonde, for questions about them. */
struct programs *engine_programs(struct engine *engine);

/*
 * Calls `visit` once, for the kernel as one program. Its events are the tracepoints, or else the system
 * calls, by their bare names and with the fields of their entries. Reading the fields takes a while.
 */
struct error *engine_list_kernel_events(bool system_calls, bool has_fields, offering_visitor *visit,
					void *context);
/* Fails unless the pids in the kernel's events mean the same in this process's PID namespace. */
struct error *engine_check_kernel_namespace(void);
/* Fails unless the kernel's events can have that context. */
struct error *engine_check_kernel_context(const char *name);

struct engine_rule;

struct rule_settings {
	bool is_active;
	const char *const *contexts; /* names that context_find() knows; one given twice counts once */
	size_t context_count;
	struct selection selection;
	pid_t awaited_exec; /* for the kernel: unless 0, recording begins at this process's exec */
};

/* Adds an inactive rule, which the recorder owns. The probe must outlast the recorder. */
struct engine_rule *engine_add_rule(struct recorder *recorder, const struct probe *probe, enum probe_use use);

/* Which of a rule's hits count. A zeroed one takes them all. */
struct rule_choice {
	uint32_t within;     /* the nest of a scope */
	uint32_t depth_nest; /* rules that have the same one count their levels together */
	uint64_t depth;	     /* it limits only a rule on calls */
	uint64_t sample;
	uint64_t rate;
	uint32_t sampler; /* see engine_add_sampler() */
};

/* Refuses what such a rule cannot obey. Of the nests, it matters only whether they are 0. */
struct error *engine_check_choice(const struct probe *probe, enum probe_use use,
				  const struct rule_choice *choice);
/* Gives a new nest (model/hit_choice.h), which the recorder owns. */
struct error *engine_add_nest(struct recorder *recorder, uint32_t *nest);
/*
 * Adds a rule that writes nothing, and whose calls make up a scope. Add it before the rules that are within
 * it, so that they see the scope's own call, and give it the same settings.
 */
struct engine_rule *engine_add_scope(struct recorder *recorder, const struct probe *scope, uint32_t nest);
/* If the choice is to sample, sets a sampler of the recorder aside for it. */
struct error *engine_add_sampler(struct recorder *recorder, struct rule_choice *choice);
/* Call it once, before the rule is configured. */
void engine_choose_hits(struct engine_rule *rule, const struct rule_choice *wanted);

/*
 * Copies the settings. Deactivating a probe takes effect at once; all else is in force after engine_apply().
 * For the kernel, the first call resolves the probe, and gives what is wrong with it.
 */
struct error *engine_configure(struct engine_rule *rule, const struct rule_settings *settings);
/* Switches every rule of the recorder off at one instant. */
void engine_silence(struct recorder *recorder);
/* Brings every process in line with the rules. Trouble with one process shows in the rules' status. */
void engine_apply(struct engine *engine);
/*
 * An engine with no thread needs these two of its user. The first declares that the rules are in force, so
 * that a process of their services which gets them later leaves a gap. The second then looks for those in
 * cgroups, if that is due, and returns when it is due next, by monotonic_now().
 */
void engine_settle(struct engine *engine);
uint64_t engine_survey(struct engine *engine);

/*
 * Resolves the probe against its OBJECT's file, or against the process if `pid` is not 0, and gives what is
 * wrong with it. It shares nothing with any engine, so it holds up nobody, however long debug information
 * takes.
 */
struct error *engine_check_probe(const struct probe *probe, enum probe_use use,
				 const struct resolve_options *options, pid_t pid, bool *is_library);

/*
 * Returns advice, for the caller to free, if a PROBE_ON_EVENTS seems to be misspelt; else NULL. It goes by
 * the events of these processes, or without any, by those of all programs that link libsonde.
 */
char *engine_check_spelling(struct engine *engine, const struct probe *probe, const struct id_set *pids,
			    const struct resolve_options *options);

/*
 * For `sonde run`: takes hold of a process that is about to exec, calls `release` to let it know, and returns
 * when the new program has been reached, or the process has ended. It and its descendants then get every
 * selected rule from their first instruction. Under Yama the process must have named this one with
 * PR_SET_PTRACER. If this fails before `release` was called, the process is as it was.
 */
struct error *engine_adopt(struct engine *engine, pid_t pid, void (*release)(void *context), void *context);

struct rule_process {
	pid_t pid;
	char name[16];
	size_t sites;
	bool is_alive;
	bool was_late; /* it started after the rule was active, and had been running when it was found */
};

struct rule_status {
	uint64_t recorded; /* handed to a sink, or now in a snapshot's buffers */
	uint64_t lost;	   /* for lack of room; overwritten events count for the channel only */
	uint64_t skipped;  /* by its sampler */
	bool was_placed;   /* at any time; if not, its object is not loaded yet, or `problem` says why */
	bool is_shared;	   /* another rule of the recorder records, and counts, an event that this matches */
	char *problem;	   /* the latest, or NULL */
	char *count_note;  /* that of the first of its events that has one, or NULL */
	VEC(struct rule_process) processes; /* those that have it, and the last few that have exited */
};

void engine_rule_status(struct engine_rule *rule, struct rule_status *status);
void rule_status_deinit(struct rule_status *status);
