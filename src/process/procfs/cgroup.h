/* Finds control groups of either version in the mounted hierarchies, and tells which processes they hold. */
#pragma once

#include "process/procfs/procfs.h"

/* A cgroup with all those below it. It is known by its path, so it may be removed and made again. */
struct cgroup {
	char *folder;  /* where it is mounted */
	char *path;    /* as /proc/PID/cgroup gives it */
	char *options; /* the mount options of a version 1 hierarchy, between commas; NULL for version 2 */
};

typedef VEC(struct cgroup) cgroup_list;

void cgroup_deinit(struct cgroup *cgroup);
void cgroup_list_deinit(cgroup_list *cgroups);

/* Replaces the list with the top of each mounted hierarchy, those that systemd keeps complete first. */
struct error *cgroup_hierarchies(cgroup_list *tops);
/* The same from the text of a mountinfo file, which it cuts up. */
void cgroup_parse_mounts(char *text, cgroup_list *tops);
/* `below` is a relative path, or "". */
struct cgroup cgroup_below(const struct cgroup *top, const char *below);
/* Appends the cgroups that lie directly in it. */
void cgroup_add_children(const struct cgroup *cgroup, cgroup_list *children);

/* Takes a folder such as /sys/fs/cgroup/a/b, or a path such as /a/b. It must be there, and be readable. */
struct error *cgroup_open(const char *text, struct cgroup *cgroup);

bool cgroup_has(const struct cgroup *cgroup, pid_t pid);
/* The same from the text of /proc/PID/cgroup, which it cuts up. */
bool cgroup_is_named_in(const struct cgroup *cgroup, char *text);
/* Appends its processes. Unless `visit` is NULL, it gets each folder before that is read. */
void cgroup_add_processes(const struct cgroup *cgroup, pid_list *pids,
			  void (*visit)(void *context, const char *folder), void *context);
