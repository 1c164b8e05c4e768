/* The processes of a service, which change as it runs: some process trees, or some cgroups. Thread-safe. */
#pragma once

#include "process/procfs/cgroup_watch.h"

struct process_set;
struct target;

/* The roots that are there now, and with `takes_descendants` all that descend from them, now or later. */
struct process_set *process_set_of_trees(const pid_list *roots, bool takes_descendants);
/* Whatever is in these cgroups at the moment. It takes the list over. */
struct process_set *process_set_of_cgroups(cgroup_list *cgroups);
void process_set_destroy(struct process_set *set);

/* For trees: adds a process that is known to belong, such as a child that the kernel has told of. */
void process_set_admit(struct process_set *set, pid_t pid);
/* For trees: the children that Sonde starts or adopts from now on are descendants too. */
void process_set_admit_own_children(struct process_set *set);

/* Sonde itself is never a member. */
bool process_set_has(struct process_set *set, pid_t pid);
/* Replaces the list with the members that live, the oldest first. */
void process_set_list(struct process_set *set, pid_list *pids);

/* Whether a member's child is born a member. */
bool process_set_takes_children(const struct process_set *set);
/* The list is empty for trees. */
const cgroup_list *process_set_cgroups(const struct process_set *set);
/* For cgroups: what has changed since the last call. Only one thread may call it. */
void process_set_poll(struct process_set *set, struct cgroup_changes *changes);

/* The number that stands for the set in a ledger. It is never 0, and sets that were made alike share it. */
uint32_t process_set_mark(const struct process_set *set);
/* Whether this Sonde has given the set's rules to that process, or to one that it was forked from. */
bool process_set_has_marked(const struct process_set *set, pid_t pid);
bool process_set_has_marked_target(const struct process_set *set, const struct target *target);
