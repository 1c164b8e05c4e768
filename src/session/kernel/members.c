/*
 * Knows which processes each rule selects, while draining. The rules of an instance share one pid filter, and
 * a process may have ended before its events are read. So each rule keeps a table, which starts from a
 * listing, and grows with the forks that the kernel tells of.
 */
#include "process/state/attributes.h"
#include "session/kernel/state.h"

void kernel_select(struct kernel_settings *settings)
{
	scoped_vec pid_list pids = { 0 };
	if (settings->is_limited)
		selection_list(&settings->selection, &pids);
	vec_for_each(pid, &pids)
		map_put(&settings->processes, (uint64_t)*pid, MEMBER_FOLLOWED);
}

void kernel_adopt_settings(struct engine_rule *rule, const struct kernel_settings *settings)
{
	struct kernel_recorder *kernel = rule->recorder->kernel;
	struct kernel_settings *own = &rule->kernel->settings;
	struct map processes = own->processes;
	if (own->hash != settings->hash || !settings->selection.services[0])
		map_deinit(&processes);
	map_for_each(entry, &settings->processes)
		map_put(&processes, entry->key, entry->value);
	if (settings->selection.services[0] && !own->selection.services[0])
		vec_push(&kernel->services, own);
	*own = *settings;
	own->processes = processes;
}

static bool is_selected(const struct kernel_settings *settings, pid_t pid)
{
	return selection_takes(&settings->selection, &(struct attributes){ .pid = pid, .tid = pid });
}

bool kernel_is_member(struct kernel_settings *settings, uint32_t pid)
{
	enum kernel_membership membership = map_get(&settings->processes, pid);
	/* Its birth may have been among events that were lost. */
	if (!membership && settings->selection.services[0] && pid && pid != UNKNOWN_ID) {
		membership = is_selected(settings, (pid_t)pid) ? MEMBER_UNFOLLOWED : NO_MEMBER;
		map_put(&settings->processes, pid, membership);
	}
	return membership && membership != NO_MEMBER;
}

void kernel_note_fork(struct kernel_recorder *kernel, uint32_t parent, uint32_t child)
{
	const struct process_set *told = NULL;
	vec_for_each(each, &kernel->services) {
		struct kernel_settings *settings = *each;
		struct process_set *const *services = settings->selection.services;
		/* What was known of that pid was true of an earlier process. */
		map_remove(&settings->processes, child);
		if (selection_names_ids(&settings->selection) || !process_set_takes_children(services[0]) ||
		    !kernel_is_member(settings, parent))
			continue;
		map_put(&settings->processes, child, MEMBER_FOLLOWED);
		for (size_t i = 0; services[0] != told && i < SELECTION_SERVICES && services[i]; i++)
			process_set_admit(services[i], (pid_t)child);
		told = services[0];
	}
}

/* Returns false if it is no member after all. The kernel lists a child a moment before it tells of it. */
static bool take_newcomer(struct engine_rule *rule, pid_t pid)
{
	struct kernel_settings *settings = &rule->kernel->settings;
	struct procfs_stat stat;
	if (map_get(&settings->processes, (uint64_t)pid) == MEMBER_FOLLOWED)
		return true;
	if (!procfs_stat(pid, &stat) || !is_selected(settings, pid))
		return false;
	rule->recorder->kernel->is_changed = true;
	if (map_get(&settings->processes, (uint64_t)stat.parent) != MEMBER_FOLLOWED) {
		scoped_lock(&rule->recorder->engine->status_lock);
		rule_note_latecomer(rule, pid, stat.name);
	}
	return true;
}

static void take_changes(struct engine_rule *rule, const struct cgroup_changes *changes, pid_list *members)
{
	struct kernel_settings *settings = &rule->kernel->settings;
	scoped_lock(&rule->recorder->lock);
	recorder_drain(rule->recorder, false);
	vec_for_each(pid, &changes->entered) {
		if (take_newcomer(rule, *pid))
			vec_push(members, *pid);
	}
	/* One that has ended may still have events to come. */
	vec_for_each(pid, &changes->left) {
		if (map_get(&settings->processes, (uint64_t)*pid) == MEMBER_FOLLOWED)
			map_put(&settings->processes, (uint64_t)*pid,
				procfs_living_thread(*pid) && !is_selected(settings, *pid)
					? NO_MEMBER
					: MEMBER_UNFOLLOWED);
	}
}

void kernel_follow_cgroups(struct engine_rule *rule, const struct cgroup_changes *changes)
{
	scoped_vec pid_list members = { 0 };
	if (!changes->entered.count && !changes->left.count)
		return;
	take_changes(rule, changes, &members);
	/* A pid that seems to be followed may have been an earlier process's. */
	rule->recorder->kernel->is_changed |= error_drop(kernel_widen_pid_filter(rule->recorder, &members));
}
