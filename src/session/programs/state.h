/* The state behind programs.h. All that is declared here needs its lock. */
#pragma once

#include "process/state/attributes.h"
#include "session/programs/listener.h"
#include "session/programs/slot.h"
#include "session/user/state.h"

struct linked_program {
	pid_t pid;
	struct procfs_stat stat;
	struct attributes attributes; /* as they were when rules were last applied */
	bool was_running;	      /* it was found late, and not at its start */
	size_t applied_revision;      /* registry_file_revision() when rules were last applied */
	struct registry_file file;
	struct slot slots[REGISTRY_SLOTS];
};

/* `slot` points at each slot of the program that a recorder of this engine has open. */
#define for_each_open_slot(slot, program)                                                                \
	for (struct slot *slot = (program)->slots; (slot) < (program)->slots + REGISTRY_SLOTS; (slot)++) \
		if ((slot)->recorder)

/* A copy of a rule's settings that needs no engine's lock. What it points to lasts as long as the rule. */
struct rule_config {
	struct engine_rule *rule;
	bool is_active;
	struct selection selection;
	const struct field *contexts;
	size_t context_count;
};

/* A connection from a program that has announced itself, and waits for the answer. */
struct handshake {
	int socket; /* -1 once it has been answered */
	pid_t pid;
	uid_t user;
	uint64_t deadline;
	bool is_held;
	bool gave_up; /* it was held and has gone on to main(), but is still to be patched */
};

struct programs {
	pthread_mutex_t lock;
	bool reaches_all;
	struct process_set *targets; /* unless it reaches all */
	VEC(struct linked_program *) known;
	VEC(struct rule_config) configs; /* those of one recorder are adjacent */
	bool configs_changed;
	struct map quotas;

	listener_list listeners;
	VEC(struct handshake) handshakes;
	pid_t last_missed; /* named only once, though it connects to both of root's sockets */
	bool holds_at_start;
	pid_t patched_pid;
	bool patched_gave_up;
	uint64_t effort; /* ptrace_sessions_cpu_time() when programs were last asked to wait longer */
	uint64_t next_tick;
	uint64_t next_scan;
	int has_held; /* eventfds */
	int must_wake;
	_Atomic bool must_end;
	bool has_thread;
	pthread_t thread;
};

/* enabling.c: brings the program's switches in line with the rules. Returns whether any went off. */
bool program_apply(const struct programs *programs, struct linked_program *program);
/* The same, if the program is new or has registered more. */
void program_apply_if_changed(const struct programs *programs, struct linked_program *program);

/* discovery.c */
/* Returns the program with that registry, which it opens if need be; NULL if dead, bad or not a target. */
struct linked_program *programs_open(struct programs *programs, uid_t user, const char *name, pid_t pid_or_0);
/* Opens every registry in the folders that is at least that old, and listens where that is needed. */
void programs_scan(struct programs *programs, uint64_t age);
/* Forgets the programs that have ended, and leaves their rings to the recorders. */
void programs_sweep(struct programs *programs);
bool programs_is_known(const struct programs *programs, pid_t pid);
void program_destroy(struct linked_program *program);

/* file_announcements.c */
void programs_answer_files(struct programs *programs, const struct listener *listener);

/* handshakes.c */
void *programs_serve(void *argument);
/* Tells the user of a program that gave up waiting and ended. Its events were off, so none were counted. */
void programs_report_if_missed(struct programs *programs, uid_t user, pid_t pid);
void handshake_finish(struct handshake *handshake);
