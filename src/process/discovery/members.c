/*
 * A child inherits its parent's patches, so only the children that were forked before their parent was
 * patched need a visit. Some of those are forked between the listing of the members and that patching. So the
 * members are listed again, until a listing shows none that lacked the patches.
 */
#include "process/discovery/members.h"

#include "process/following/follow.h"
#include "process/hooks/rules.h"
#include "process/hooks/update.h"
#include "process/state/attributes.h"

/* Only a chain of processes that each fork and end before Sonde reaches them needs more than three. */
#define LISTINGS 32

static void report_failure(struct probing *probing, pid_t pid, const struct procfs_stat *stat,
			   const struct error *error)
{
	struct attributes attributes = { .pid = pid, .tid = pid };
	scoped_free char *reason =
		xformat("process %d (%s) is not traced: %s", pid, stat->name, error->message);
	probing_notice(probing, "%s", reason);
	vec_for_each(rule, &probing->rules) {
		struct probe_rule *given = rule->given;
		if (!given->is_active || !given->selection.services[0] ||
		    !selection_takes(&given->selection, &attributes))
			continue;
		given->report(given, &(struct rule_report){ pid, stat, 0, error->message, false });
		/* Tracepoints are recorded without patching, so they have no gap. */
		if (given->use != PROBE_ON_EVENTS)
			given->note_gap(given, reason);
	}
}

struct error *probing_attach_member(struct probing *probing, pid_t pid)
{
	struct procfs_stat stat;
	if (!procfs_stat(pid, &stat))
		return procfs_gone(pid);
	if (stat.start_time <= ledger_self().start_time && !probing->options.identity)
		vec_push(&probing->attached, pid);
	struct error *error = update_with_retries(&(struct update){ .probing = probing, .cause = ON_ATTACH },
						  pid, update_attach);
	if (error && error->kind != ERROR_GONE)
		report_failure(probing, pid, &stat, error);
	follow_requests(probing, false);
	probing_trim_objects(probing);
	return error;
}

struct error *probing_attach_members(struct probing *probing, struct process_set *set)
{
	scoped(map_deinit) struct map seen = { 0 };
	scoped_vec pid_list pids = { 0 };
	scoped_error struct error *refusal = NULL;
	bool has_reached_any = false;
	bool may_have_forked = true;
	for (int listing = 0; may_have_forked && listing < LISTINGS; listing++) {
		may_have_forked = false;
		process_set_list(set, &pids);
		vec_for_each(pid, &pids) {
			if (map_get(&seen, (uint64_t)*pid))
				continue;
			map_put(&seen, (uint64_t)*pid, true);
			bool was_marked = process_set_has_marked(set, *pid);
			scoped_error struct error *error =
				was_marked ? NULL : probing_attach_member(probing, *pid);
			bool is_gone = error && error->kind == ERROR_GONE;
			may_have_forked |= is_gone || (!was_marked && process_set_has_marked(set, *pid));
			has_reached_any |= !error;
			refusal = refusal || is_gone ? refusal : take(error);
		}
	}
	return has_reached_any ? NULL : take(refusal);
}

void probing_follow_members(struct probing *probing, struct process_set *set,
			    const struct cgroup_changes *changes)
{
	vec_for_each(pid, &changes->entered) {
		if (!process_set_has_marked(set, *pid))
			error_drop(probing_attach_member(probing, *pid));
	}
	vec_for_each(pid, &changes->left) {
		if (process_set_has_marked(set, *pid))
			error_drop(probing_attach_member(probing, *pid));
	}
}
