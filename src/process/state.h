/* The state behind probing.h, and one visit to one process. */
#pragma once

#include "base/map.h"
#include "process/doorbell.h"
#include "process/modules.h"
#include "process/probing.h"

struct resolution;

struct rule {
	struct probe_rule *given;
	VEC(struct resolution *) resolutions;
};

/* A rule, as it applies to the process that is being visited. */
struct applied_rule {
	struct rule *rule;
	const struct shared_file *buffers;
	ino_t former_buffers; /* the channel's that the process has, or 0 */
	uint32_t only_pid;    /* or 0: a forked child inherits the patches, and must then record nothing */
	struct resolution *resolution;
};

enum {
	ANNOUNCES_EXEC = 1,
	MAY_EXEC_UNSEEN,
};

struct probing {
	struct probing_options options;
	struct doorbell doorbell;
	struct object_cache objects;
	VEC(struct rule) rules;
	struct map said; /* the hashes of the notices so far */
	pid_list attached;
	uint64_t last_serial;  /* of a bound plan */
	struct map surveyed;   /* from each pid at the last survey, to a hash of its program */
	struct map announcing; /* whether a surveyed pid will tell of its next exec */
	struct map failed;     /* the pids that could not be visited then, and may be later */
	uint64_t surveys;
	uint32_t last_tally;
	uint64_t next_search; /* for processes that have no buffers */
	bool has_reached_any;
	uint32_t patience_ms; /* what the control page should say; 0 once Sonde is leaving */

	/* A launched command, until its first probes are in place or one has proved wrong. */
	pid_t starting;
	struct error *start_error;
};

enum occasion {
	ON_ATTACH,
	ON_EXEC,	/* no instruction of the new program has run */
	ON_LOADER,	/* a thread waits in the loader, or in a library's first initialiser */
	ON_USER_CHANGE, /* a thread waits, after it has changed its user */
};

struct visit {
	struct probing *probing;
	enum occasion occasion;
	bool is_strict;		      /* a probe that cannot be placed is an error, and not a notice */
	uint64_t inherited_forbidden; /* ON_EXEC: what the process's seccomp filters were known to punish */
	bool is_launched;	      /* ON_EXEC: it, or an ancestor, came by `sonde run` */
	const bool *gave_up;	      /* or NULL: set when a process that waited for the visit has gone on */
	struct target target;
	uid_t user; /* whose buffers it should have */
	struct user_changes user_changes;
	VEC(struct applied_rule) rules;
	struct map candidates; /* from an OBJECT's hash to one more than that of the objects that it names */
	struct modules modules;
	bool has_foothold;
	uint32_t code_mapped; /* as struct readable had it before the objects were looked at */
	bool wants_memory_hooks;
	struct map unrelocated; /* the objects whose IFUNCs must wait */
	struct error *trouble;	/* with the process itself, met while asking it about an IFUNC */
};

/* probing.c: says it on stderr, unless that has been done. */
void probing_notice(struct probing *probing, const char *format, ...) PRINTF_LIKE(2);
/* The same for something that was not followed, which also goes into the traces of the rules that select the
 * thread's process; with 0, into all. */
void probing_note_gap(struct probing *probing, pid_t tid, const char *format, ...) PRINTF_LIKE(3);

/* Between visits: closes the objects that the cache lets go of, and drops what was resolved against them. */
void probing_trim_objects(struct probing *probing);
void probing_set_patience(struct probing *probing, uint32_t milliseconds);
#define USUAL_PATIENCE_MS 10000

/* reach.c: fills in the visit's rules. */
struct error *visit_choose_rules(struct visit *visit);

/* sync.c */
/* Brings the patches of the open target in line with the rules and its objects. */
struct error *visit_sync(struct visit *visit);
/* Only resolves the rules there, and gives each the error, if any. */
struct error *visit_resolve(struct visit *visit, struct error **errors, bool *found);
/* Restores every patched byte, and takes the shared memory out. */
struct error *visit_leave(struct visit *visit);

/* visit.c */
void visit_deinit(struct visit *visit);
/* A library can come before the loader is hooked, so this syncs again if the objects have changed meanwhile.
 */
struct error *visit_attach(struct visit *visit, void *unused);
/* The object's own choice for an IFUNC: see struct resolve_scope. */
struct error *visit_choose_ifunc(void *context, struct object *object, uint64_t resolver, uint64_t *chosen);
/* Runs the step in episodes, with a fresh visit each time, until it is no longer ERROR_NOT_READY. */
struct error *visit_patiently(const struct visit *model, pid_t tid,
			      struct error *(*step)(struct visit *, void *), void *context);

/* follow.c */
/* With `execs_only`, leaves the loader's requests waiting. */
void follow_requests(struct probing *probing, bool execs_only);
/* Takes a checked count of the mailbox. One that was written over gives 0, and a gap. */
uint64_t follow_take_count(struct probing *probing, uint64_t *word);
/* Runs a held thread to the end of its exec, and syncs there. `has_run` is false if the exec failed. */
struct error *follow_exec(struct visit *visit, struct tracee *thread, bool gives_up, bool *has_run);
bool holds_control_page(const struct probing *probing, const struct maps *maps);
