/* The back end that patches probes into processes, and follows them through fork, exec and dlopen. */
#pragma once

#include "process/state/probe_rule.h"

struct probing;

struct error *probing_create(const struct probing_options *options, struct probing **created);
/* Must come before any process is attached to or launched. */
void probing_set_clock(struct probing *probing, struct trace_clock clock);
/* Leaves the processes as they are. probing_leave() restores them. */
void probing_destroy(struct probing *probing);
void probing_add_rule(struct probing *probing, struct probe_rule *rule);
/* The rule's patches stay in each process until that process is next updated. */
void probing_remove_rule(struct probing *probing, const struct probe_rule *rule);

/*
 * Returns once the probes are in place in those processes. A wrong probe is an error before any process is
 * changed. It is not wrong if it is right in a member of `service`, which may be NULL.
 */
struct error *probing_attach(struct probing *probing, const pid_list *pids, struct process_set *service);

struct launch {
	char *const *arguments;
	void (*prepare)(void *context);		      /* runs in the child, before the command */
	void (*announce)(void *context, pid_t child); /* runs in Sonde, right after the fork */
	void *context;
	pid_t pid;
	int exec_error;	      /* the errno, if the command could not be run */
	bool may_go_unprobed; /* where ptrace is not allowed, it is run all the same */
	bool needs_no_probes; /* then it is not traced at all */
	/* Unless NULL, called once `pid` is set, before the child goes on. */
	struct error *(*forked)(struct launch *launch);
	void *owner; /* for the use of `forked` */
};

/* Starts a command, with the probes in place before its own code runs. On an error no child is left. */
struct error *probing_launch(struct probing *probing, struct launch *launch);
/* Like waitpid() with WNOHANG, for that child; it also collects the orphans that Sonde has adopted. */
bool probing_reap(pid_t child, int *status);

/* Readable when a traced thread waits for probing_serve(). */
int probing_descriptor(const struct probing *probing);
/* Serves the waiting threads. It also closes unneeded files, and so is worth calling every second. */
void probing_serve(struct probing *probing);

/* How values behind pointers were read, in a sentence that the caller frees. NULL if none were. */
char *probing_describe_reads(const struct probing *probing);

/* Restores every traced process, and takes the shared memory out of it. */
void probing_leave(struct probing *probing);
