/* The back end that patches probes into processes, and follows them through fork, exec and dlopen. */
#pragma once

#include "base/map.h"
#include "model/channel.h"
#include "model/clock.h"
#include "model/selection.h"
#include "process/procfs/procfs.h"
#include "process/state/shared_file.h"
#include "resolve/resolve.h"

/* Processes share buffers only where these are equal. */
struct buffer_owner {
	uid_t user;
	bool is_privileged; /* its program has rights of its own, which the user's other processes lack */
};

struct event_binding {
	uint32_t id;
	uint32_t key;
};

/* What a visit found of one rule in one process. */
struct rule_report {
	pid_t pid;
	const struct procfs_stat *stat;
	size_t sites;
	const char *problem; /* or NULL */
	bool was_running;    /* when Sonde first came to it */
};

/* What a process has loaded, as a visit finds it before any change. */
struct loaded_objects {
	pid_t pid;
	const struct procfs_stat *stat;
	const struct modules *modules;
	bool has_sites;				      /* of the rule */
	const struct event_description *with_address; /* one of their events, or NULL */
	bool is_watched;			      /* its loader can tell of changes */
};

/*
 * One probe, and where its events go. The caller keeps it, and all that it points to, until it is removed. It
 * may change it between calls, and then raises `generation`. The functions are called from any thread, one at
 * a time.
 */
struct probe_rule {
	const struct probe *probe;
	enum probe_use use;
	struct channel_geometry geometry;
	bool is_active;
	uint32_t generation;
	struct selection selection;
	struct program context; /* writes the context fields of each event */
	const void *channel;	/* the same for rules that share their buffers */
	uint32_t loss_counter;	/* set when the rule is added */
	/* Gives the channel's memory for an owner's processes, and which of the inodes in `mapped` is the
	 * channel's, or 0. */
	struct error *(*buffers)(struct probe_rule *rule, struct buffer_owner owner, const struct map *mapped,
				 const struct shared_file **file, ino_t *former);
	/* Counts hits that never reached the channel as lost. */
	void (*lose)(struct probe_rule *rule, uint64_t count);
	/* Gives an event its id. The description may be gone once this has returned. */
	struct error *(*declare)(struct probe_rule *rule, const struct event_description *event,
				 struct event_binding *binding);
	void (*report)(struct probe_rule *rule, const struct rule_report *report);
	/* With NULL: some process has loaded or unloaded an object unseen. */
	void (*report_objects)(struct probe_rule *rule, const struct loaded_objects *loaded);
	/* Hits may be missing, uncounted, for this reason. */
	void (*note_gap)(struct probe_rule *rule, const char *reason);
};

struct probing_options {
	struct resolve_options resolve;
	struct trace_clock clock;
	/* A daemon's, or NULL. With one, a rule applies only to the processes that it selects and may reach.
	 */
	const char *identity;
	bool follows_children;
	bool ignores_seccomp;
	bool interprets; /* generate no code: for comparison */
};

struct probing;

struct error *probing_create(const struct probing_options *options, struct probing **created);
/* Before any process is reached. */
void probing_set_clock(struct probing *probing, struct trace_clock clock);
/* Does not touch the processes: see probing_leave(). */
void probing_destroy(struct probing *probing);
void probing_add_rule(struct probing *probing, struct probe_rule *rule);
/* Its patches stay until the next visit to each process. */
void probing_remove_rule(struct probing *probing, const struct probe_rule *rule);

/* When this returns, the probes are in place. A probe that is wrong is an error before any process is
 * changed. */
struct error *probing_attach(struct probing *probing, const pid_list *pids);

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
	void *owner; /* for that */
};

/* The same for a new child, before its own code runs. On an error no child is left. */
struct error *probing_launch(struct probing *probing, struct launch *launch);
/* Like waitpid() with WNOHANG, for that child; it also collects the orphans that Sonde has adopted. */
bool probing_reap(pid_t child, int *status);

/* Readable when a traced thread waits for probing_serve(). */
int probing_descriptor(const struct probing *probing);
/* It also closes the files that no process needs any more, and so is worth calling every second. */
void probing_serve(struct probing *probing);

/* How values behind pointers were read, in a sentence that the caller frees. NULL if none were. */
char *probing_describe_reads(const struct probing *probing);

/* Restores every process that was reached, and takes the shared memory out of it. */
void probing_leave(struct probing *probing);

/* The rest is for a daemon. */

/* Visits the processes that the rules reach, or that they no longer do: all of them, or only those that are
 * new. */
void probing_discover(struct probing *probing, bool rules_changed);
/* Restores the processes that a killed daemon of the same identity left patched. */
void probing_clean_up(struct probing *probing);
/* Gives a process that links libsonde, and waits at its start, the rules as if it had come by `sonde run`. */
void probing_attach_starting(struct probing *probing, pid_t pid, const bool *gave_up);
/* See engine_adopt(). */
struct error *probing_adopt(struct probing *probing, pid_t pid, void (*release)(void *context),
			    void *context);
