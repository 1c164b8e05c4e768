/* Tells who has entered or left some cgroups since it was last asked. */
#pragma once

#include "base/map.h"
#include "process/procfs/cgroup.h"

struct cgroup_watch {
	struct map members; /* the pids of the last poll */
	int inotify;	    /* -1 until the first poll, and where there is none to be had */
};

#define CGROUP_WATCH_INIT     \
	{                     \
		.inotify = -1 \
	}

struct cgroup_changes {
	pid_list entered;
	pid_list left;		   /* or ended */
	bool has_signs_of_arrival; /* some process was put there, though it may be gone again */
};

/* The first poll finds that all processes have entered. */
void cgroup_watch_poll(struct cgroup_watch *watching, const cgroup_list *cgroups,
		       struct cgroup_changes *changes);
void cgroup_watch_deinit(struct cgroup_watch *watching);
void cgroup_changes_deinit(struct cgroup_changes *changes);
