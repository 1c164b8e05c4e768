/* What the owner of a probe gives to process/probing.h, and what it is told in return. */
#pragma once

#include "base/map.h"
#include "model/channel.h"
#include "model/clock.h"
#include "model/hit_choice.h"
#include "model/selection.h"
#include "process/procfs/procfs.h"
#include "process/state/shared_file.h"
#include "resolve/resolve.h"

/* Processes share buffers only where these are equal. */
struct buffer_owner {
	uid_t user;
	bool is_privileged; /* its program has rights of its own, which the user's other processes lack */
};

/* What an update found for one rule in one process. */
struct rule_report {
	pid_t pid;
	const struct procfs_stat *stat;
	size_t sites;
	const char *problem; /* or NULL */
	bool was_running;    /* before Sonde first attached, so earlier hits were missed */
};

/* What a process has loaded, as an update finds it before any change. */
struct loaded_objects {
	pid_t pid;
	const struct procfs_stat *stat;
	const struct modules *modules;
	bool has_sites;				      /* of the rule */
	const struct event_description *with_address; /* one of their events, or NULL */
	bool is_watched; /* its loader is hooked, so later changes will be reported */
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
	struct hit_choice choice; /* it never changes once the rule has been active */
	struct program context;	  /* writes the context fields of each event */
	const void *channel;	  /* the same for rules that share their buffers */
	uint32_t loss_counter;	  /* set when the rule is added */
	/* Gives the channel's buffers for an owner's processes. `mapped` has the inodes that the process maps
	 * now, and `former` becomes the one that is this channel's, or 0. */
	struct error *(*buffers)(struct probe_rule *rule, struct buffer_owner owner, const struct map *mapped,
				 const struct shared_file **file, ino_t *former);
	/* Counts hits that never reached the channel as lost. */
	void (*lose)(struct probe_rule *rule, uint64_t count);
	/* May change a plan that has just been made, in memory of the arena's. It may be NULL. */
	void (*adapt)(struct probe_rule *rule, struct plan *plan, struct arena *arena);
	/* Gives an event its id. The description may be gone once this has returned. */
	struct error *(*declare)(struct probe_rule *rule, const struct event_description *event,
				 struct event_binding *binding);
	void (*report)(struct probe_rule *rule, const struct rule_report *report);
	/* Called with NULL when some process has loaded or unloaded an object without Sonde's knowledge. */
	void (*report_objects)(struct probe_rule *rule, const struct loaded_objects *loaded);
	/* Notes that hits may be missing, uncounted, for this reason. */
	void (*note_gap)(struct probe_rule *rule, const char *reason);
};

bool rule_has_backtrace_context(const struct probe_rule *rule);
/* Whether it records a backtrace or a caller, or has a filter on the caller. */
bool rule_walks_stacks(const struct probe_rule *rule);

/* Such a rule needs the runtime in programs that link libsonde, whose tracepoints otherwise need no patch. */
static inline bool rule_walks_tracepoints(const struct probe_rule *rule)
{
	return rule->use == PROBE_ON_EVENTS && rule_walks_stacks(rule);
}

struct probing_options {
	struct resolve_options resolve;
	struct trace_clock clock;
	/* Identifies a daemon, whose rules do not apply to every process (hooks/rules.c); or NULL. */
	const char *identity;
	bool follows_children;
	bool ignores_seccomp;
	bool interprets; /* generate no code: for comparison */
};
