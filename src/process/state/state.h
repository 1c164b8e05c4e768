/* The state behind probing.h, and that of one *update*: one pass that reads what a process has, works out
 * what the rules call for, and changes the difference (hooks/update.c). */
#pragma once

#include "process/objects/modules.h"
#include "process/ptrace/ledger.h"
#include "process/state/control_page.h"
#include "process/state/probe_rule.h"

struct resolution;

struct rule {
	struct probe_rule *given;
	VEC(struct resolution *) resolutions;
	/* Only while Sonde checks the rules before it attaches: */
	bool is_found;	       /* in some process */
	struct error *verdict; /* why the probe is wrong, in the first process where it is */
};

/* A rule, as it applies to the process that is being updated. */
struct applied_rule {
	struct rule *rule;
	const struct shared_file *buffers;
	ino_t former_buffers; /* the inode of the channel's buffers that it has now, or 0 */
	uint32_t only_pid;    /* or 0: a forked child inherits the patches, and must then record nothing */
	bool is_newcomer;     /* it has not been traced as a member of the rule's services before */
	struct resolution *resolution;
};

enum {
	ANNOUNCES_EXEC = 1,
	MAY_EXEC_UNSEEN,
};

struct probing {
	struct probing_options options;
	struct control_page control_page;
	struct object_cache objects;
	VEC(struct rule) rules;
	struct map said; /* the hashes of the notices so far */
	pid_list attached;
	uint64_t last_serial;  /* of a bound plan */
	struct map programs;   /* from each pid that discovery last saw, to a hash of its program */
	struct map announcing; /* from such a pid to ANNOUNCES_EXEC or MAY_EXEC_UNSEEN */
	struct map failed;     /* the pids that could not be updated then, and may be later */
	uint64_t rounds;
	uint32_t last_loss_counter;
	uint64_t next_search; /* the earliest time to search for processes that have no buffers */
	bool has_injected_any;
	uint32_t request_timeout_ms; /* what the control page should say; 0 once Sonde is leaving */

	/* A launched command, until its first probes are in place or one has proved wrong. */
	pid_t starting;
	struct error *start_error;
};

enum update_cause {
	ON_ATTACH,
	ON_EXEC,	/* no instruction of the new program has run */
	ON_LOADER,	/* a thread waits in the loader, or in a library's first initialiser */
	ON_USER_CHANGE, /* a thread waits, after it has changed its user */
	ON_TAIL_CALL,	/* a thread may be waiting before a jump: see runtime/tail_targets.h */
};

struct update {
	struct probing *probing;
	enum update_cause cause;
	bool is_strict;		      /* a probe that cannot be placed is an error, and not a notice */
	uint64_t inherited_forbidden; /* ON_EXEC: what the process's seccomp filters were known to punish */
	bool is_launched;	      /* ON_EXEC: it, or an ancestor, came by `sonde run` */
	const bool *gave_up;	      /* or NULL: set if a process stops waiting for this update */
	struct target target;
	uid_t user; /* whose buffers it should have */
	struct user_changes user_changes;
	VEC(struct applied_rule) rules;
	uint32_t marks[LEDGER_MARKS]; /* of those rules' services */
	struct map candidates;	      /* from an OBJECT's hash to what candidates_of() found for it */
	struct modules modules;
	bool is_injected;
	uint32_t code_mapped; /* as struct readable had it before the objects were listed */
	bool wants_memory_hooks;
	bool answers_library; /* some tracepoint may want a backtrace, or its caller */
	uint32_t tail_question_count;
	VEC(uint64_t) tail_destinations; /* of those questions, if they lie in an object */
	size_t followed_count;		 /* of those, the first ones, whose functions are hooked already */
	struct map unrelocated;		 /* the objects whose IFUNCs must wait */
	struct error *ifunc_error; /* a failure of the process itself, while it ran an IFUNC's resolver */
};

/* Prints a message on stderr, unless the same one has been printed before. */
void probing_notice(struct probing *probing, const char *format, ...) PRINTF_LIKE(2);
/* The same for something that was not followed. It is also noted as a gap in the traces of the rules that
 * select the thread's process, or of all rules if `tid` is 0. */
void probing_note_gap(struct probing *probing, pid_t tid, const char *format, ...) PRINTF_LIKE(3);

void probing_set_request_timeout(struct probing *probing, uint32_t milliseconds);
#define REQUEST_TIMEOUT_MS 10000

void update_deinit(struct update *update);
