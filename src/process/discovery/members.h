/* Attaches to the members of a process set, which were not named one by one. */
#pragma once

#include "process/state/process_set.h"

struct probing;

/* Updates one process. A failure is told to the rules that select it, as a gap, and is returned too. */
struct error *probing_attach_member(struct probing *probing, pid_t pid);
/*
 * Attaches to the members that lack the set's rules, also to those that are forked meanwhile. It fails only
 * if there are members, and every one of them refuses.
 */
struct error *probing_attach_members(struct probing *probing, struct process_set *set);
/* Updates the processes that have entered or left the set's cgroups. */
void probing_follow_members(struct probing *probing, struct process_set *set,
			    const struct cgroup_changes *changes);
