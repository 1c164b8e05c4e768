/* The state behind programs.h. All that is declared here needs its lock. */
#pragma once

#include "process/procfs/attributes.h"
#include "session/programs/listener.h"
#include "session/programs/slot.h"
#include "session/user/state.h"

struct linked_program {
	pid_t pid;
	struct procfs_stat stat;
	struct attributes attributes; /* as they were when rules were last applied */
	bool was_running;	      /* when it was found */
	size_t applied_revision;      /* registry_file_revision() when rules were last applied */
	struct registry_file file;
	struct slot slots[REGISTRY_SLOTS];
};

/* `slot` points at each slot of the program that a recorder of this engine has open. */
#define for_each_open_slot(slot, program)                                                                \
	for (struct slot *slot = (program)->slots; (slot) < (program)->slots + REGISTRY_SLOTS; (slot)++) \
		if ((slot)->recorder)

/* A rule as it was last configured. What it points to lasts as long as the rule. */
struct rule_config {
	struct engine_rule *rule;
	bool is_active;
	struct selection selection;
	const struct field *contexts;
	size_t context_count;
};

/* A connection from a program that waits. */
struct handshake {
	int socket; /* -1 once it has been answered */
	pid_t pid;
	uid_t user;
	uint64_t deadline;
	bool is_held;
	bool gave_up; /* a guest that has gone on to main() is still visited */
};

struct programs {
	pthread_mutex_t lock;
	bool reaches_all;
	bool follows_children;
	pid_list targets;
	VEC(struct linked_program *) known;
	VEC(struct rule_config) configs; /* those of one recorder lie together */
	bool configs_changed;
	struct map quotas;

	listener_list listeners;
	VEC(struct handshake) handshakes;
	pid_t last_missed; /* a program calls at both of root's sockets */
	bool holds_at_start;
	pid_t patched_pid;
	bool patched_gave_up;
	uint64_t effort; /* ptrace_sessions_cpu_time() when guests were last told to hold on */
	uint64_t next_tick;
	uint64_t next_scan;
	int has_held; /* eventfds */
	int must_wake;
	_Atomic bool must_end;
	bool has_thread;
	pthread_t thread;
};

/* enabling.c: brings the program's switches in line with the wishes. Returns whether any went off. */
bool program_apply(const struct programs *programs, struct linked_program *program);
/* The same, if the program is new or has registered more. */
void program_apply_if_changed(const struct programs *programs, struct linked_program *program);

/* finding.c */
/* The registry of that name, which is opened if it is new. NULL if it is dead, bad or out of reach. */
struct linked_program *programs_open(struct programs *programs, uid_t user, const char *name, pid_t pid_or_0);
/* Meets every registry in the folders that is that old, and listens where it is needed. */
void programs_scan(struct programs *programs, uint64_t age);
/* Lets go of the programs that have ended. */
void programs_sweep(struct programs *programs);
bool programs_is_known(const struct programs *programs, pid_t pid);
void program_destroy(struct linked_program *program);

/* knocks.c */
void programs_answer_files(struct programs *programs, const struct listener *listener);

/* answering.c */
void *programs_serve(void *argument);
/* For one that gave up waiting. Its events were never switched on, so there is no count of them. */
void programs_report_if_missed(struct programs *programs, uid_t user, pid_t pid);
void handshake_finish(struct handshake *handshake);
