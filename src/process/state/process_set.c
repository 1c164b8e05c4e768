/*
 * /proc gives a process's present parent only. When that parent ends, the orphan goes to init or to a
 * subreaper, and nothing there shows where it came from. A daemon does that on purpose. So a descendant is
 * known by any of these, and is then remembered, with its start time since pids are reused:
 *
 * - Its parent is a member.
 * - The leader of its session is a member, since a session can be entered only by birth.
 * - Its ledger has the set's mark, which a fork inherits with the patches.
 * - The kernel's events have told of its birth, or Sonde has adopted it from a command.
 */
#include "process/state/process_set.h"

#include "base/lock.h"
#include "process/ptrace/ledger.h"

#define LEAST_PRUNED 1024

struct process_set {
	uint32_t mark;
	bool takes_descendants;
	cgroup_list cgroups;
	struct cgroup_watch watching;

	pthread_mutex_t lock; /* guards the rest */
	struct map members;   /* from a pid to one more than its start time */
	size_t kept;	      /* how many of those the last pruning left */
	bool takes_own_children;
	struct map earlier_children; /* Sonde's, in the same form; they are no members */
};

static bool is_listed(const struct map *processes, pid_t pid, const struct procfs_stat *stat)
{
	return map_get(processes, (uint64_t)pid) == stat->start_time + 1;
}

static void prune(struct process_set *set)
{
	struct map living = { 0 };
	map_for_each(member, &set->members) {
		struct procfs_stat stat;
		if (procfs_stat((pid_t)member->key, &stat) &&
		    is_listed(&set->members, (pid_t)member->key, &stat))
			map_put(&living, member->key, member->value);
	}
	map_deinit(&set->members);
	set->members = living;
	set->kept = living.count;
}

static void remember(struct process_set *set, pid_t pid, const struct procfs_stat *stat)
{
	if (set->members.count >= MAX(LEAST_PRUNED, 2 * set->kept))
		prune(set);
	map_put(&set->members, (uint64_t)pid, stat->start_time + 1);
}

static struct process_set *create(void)
{
	struct process_set *set = xalloc(1, sizeof(*set));
	*set = (struct process_set){ .watching = CGROUP_WATCH_INIT, .lock = PTHREAD_MUTEX_INITIALIZER };
	return set;
}

struct process_set *process_set_of_trees(const pid_list *roots, bool takes_descendants)
{
	struct process_set *set = create();
	uint64_t hash = takes_descendants;
	vec_for_each(root, roots) {
		process_set_admit(set, *root);
		hash = hash_number(hash_number(hash, (uint64_t)*root),
				   map_get(&set->members, (uint64_t)*root));
	}
	set->takes_descendants = takes_descendants;
	set->mark = (uint32_t)hash | 1;
	return set;
}

struct process_set *process_set_of_cgroups(cgroup_list *cgroups)
{
	struct process_set *set = create();
	uint64_t hash = 0;
	vec_for_each(cgroup, cgroups)
		hash = hash_text(hash, cgroup->folder);
	set->cgroups = *cgroups;
	*cgroups = (cgroup_list){ 0 };
	set->mark = (uint32_t)hash | 1;
	return set;
}

void process_set_destroy(struct process_set *set)
{
	if (!set)
		return;
	cgroup_list_deinit(&set->cgroups);
	cgroup_watch_deinit(&set->watching);
	map_deinit(&set->members);
	map_deinit(&set->earlier_children);
	free(set);
}

void process_set_admit(struct process_set *set, pid_t pid)
{
	struct procfs_stat stat;
	if (set->cgroups.count || !procfs_stat(pid, &stat))
		return;
	scoped_lock(&set->lock);
	remember(set, pid, &stat);
}

void process_set_admit_own_children(struct process_set *set)
{
	scoped_vec pid_list pids = { 0 };
	struct procfs_stat stat;
	procfs_add_all_children(getpid(), &pids);
	scoped_lock(&set->lock);
	vec_for_each(pid, &pids) {
		if (procfs_stat(*pid, &stat))
			map_put(&set->earlier_children, (uint64_t)*pid, stat.start_time + 1);
	}
	set->takes_own_children = true;
}

uint32_t process_set_mark(const struct process_set *set)
{
	return set->mark;
}

bool process_set_has_marked_target(const struct process_set *set, const struct target *target)
{
	for (size_t i = 0; ledger_is_ours(target) && target->ledger.applied && i < LEDGER_MARKS; i++) {
		if (target->ledger.marks[i] == set->mark)
			return true;
	}
	return false;
}

bool process_set_has_marked(const struct process_set *set, pid_t pid)
{
	scoped(target_deinit) struct target target = TARGET_INIT;
	return !error_drop(target_open(pid, false, &target)) && process_set_has_marked_target(set, &target);
}

static bool is_in_trees(struct process_set *set, pid_t pid, struct map *outsiders);

static bool has_member_as_parent(struct process_set *set, pid_t pid, const struct procfs_stat *stat,
				 struct map *outsiders)
{
	if (stat->parent == getpid())
		return set->takes_own_children && !is_listed(&set->earlier_children, pid, stat);
	return is_in_trees(set, stat->parent, outsiders);
}

static bool descends(struct process_set *set, pid_t pid, const struct procfs_stat *stat,
		     struct map *outsiders)
{
	struct procfs_stat now;
	if (has_member_as_parent(set, pid, stat, outsiders) || is_in_trees(set, stat->session, outsiders))
		return true;
	if (stat->start_time < ledger_self().start_time)
		return false;
	/* Sonde adopts every orphan of a command, perhaps only since `stat` was read. */
	if (set->takes_own_children)
		return procfs_stat(pid, &now) && now.parent != stat->parent &&
		       descends(set, pid, &now, outsiders);
	return process_set_has_marked(set, pid);
}

/* `outsiders` has the processes that need no second look. */
static bool is_in_trees(struct process_set *set, pid_t pid, struct map *outsiders)
{
	struct procfs_stat stat;
	if (pid <= 0 || pid == getpid() || map_get(outsiders, (uint64_t)pid) || !procfs_stat(pid, &stat))
		return false;
	if (is_listed(&set->members, pid, &stat))
		return true;
	map_put(outsiders, (uint64_t)pid, true);
	if (!set->takes_descendants || stat.is_kernel_worker || !descends(set, pid, &stat, outsiders))
		return false;
	map_remove(outsiders, (uint64_t)pid);
	remember(set, pid, &stat);
	return true;
}

bool process_set_has(struct process_set *set, pid_t pid)
{
	scoped(map_deinit) struct map outsiders = { 0 };
	vec_for_each(cgroup, &set->cgroups) {
		if (pid != getpid() && cgroup_has(cgroup, pid))
			return true;
	}
	scoped_lock(&set->lock);
	return !set->cgroups.count && is_in_trees(set, pid, &outsiders);
}

static void list_trees(struct process_set *set, pid_list *pids)
{
	scoped(map_deinit) struct map outsiders = { 0 };
	procfs_processes(pids);
	scoped_lock(&set->lock);
	vec_remove_if(pid, pids, !is_in_trees(set, *pid, &outsiders));
}

struct aged_process {
	uint64_t start_time;
	pid_t pid;
};

static int compare_ages(const void *first, const void *second)
{
	const struct aged_process *a = first;
	const struct aged_process *b = second;
	return COMPARE(a->start_time, b->start_time) ?: COMPARE(a->pid, b->pid);
}

void process_set_list(struct process_set *set, pid_list *pids)
{
	scoped_vec VEC(struct aged_process) living = { 0 };
	struct procfs_stat stat;
	pids->count = 0;
	vec_for_each(cgroup, &set->cgroups)
		cgroup_add_processes(cgroup, pids, NULL, NULL);
	if (!set->cgroups.count)
		list_trees(set, pids);
	vec_for_each(pid, pids) {
		if (*pid != getpid() && procfs_living_thread(*pid) && procfs_stat(*pid, &stat))
			vec_push(&living, (struct aged_process){ stat.start_time, *pid });
	}
	vec_sort(&living, compare_ages);
	vec_drop_repeats(&living, compare_ages);
	pids->count = 0;
	vec_for_each(process, &living)
		vec_push(pids, process->pid);
}

bool process_set_takes_children(const struct process_set *set)
{
	return set->takes_descendants || set->cgroups.count;
}

const cgroup_list *process_set_cgroups(const struct process_set *set)
{
	return &set->cgroups;
}

void process_set_poll(struct process_set *set, struct cgroup_changes *changes)
{
	cgroup_watch_poll(&set->watching, &set->cgroups, changes);
}
