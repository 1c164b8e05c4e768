/* The state behind probing.h, and one visit to one process. */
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
	struct control_page control_page;
	struct object_cache objects;
	VEC(struct rule) rules;
	struct map said; /* the hashes of the notices so far */
	pid_list attached;
	uint64_t last_serial;  /* of a bound plan */
	struct map programs;   /* from each pid at the last survey, to a hash of its program */
	struct map announcing; /* whether a surveyed pid will tell of its next exec */
	struct map failed;     /* the pids that could not be visited then, and may be later */
	uint64_t rounds;
	uint32_t last_loss_counter;
	uint64_t next_search; /* for processes that have no buffers */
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
};

struct update {
	struct probing *probing;
	enum update_cause cause;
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
	bool is_injected;
	uint32_t code_mapped; /* as struct readable had it before the objects were looked at */
	bool wants_memory_hooks;
	struct map unrelocated;	   /* the objects whose IFUNCs must wait */
	struct error *ifunc_error; /* with the process itself, met while asking it about an IFUNC */
};

/* probing.c: says it on stderr, unless that has been done. */
void probing_notice(struct probing *probing, const char *format, ...) PRINTF_LIKE(2);
/* The same for something that was not followed, which also goes into the traces of the rules that select the
 * thread's process; with 0, into all. */
void probing_note_gap(struct probing *probing, pid_t tid, const char *format, ...) PRINTF_LIKE(3);

void probing_set_request_timeout(struct probing *probing, uint32_t milliseconds);
#define REQUEST_TIMEOUT_MS 10000

void update_deinit(struct update *update);
