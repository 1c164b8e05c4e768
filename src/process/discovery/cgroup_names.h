/* Finds the cgroup of a systemd unit or of a container, by the names of folders alone. */
#pragma once

#include "process/procfs/cgroup.h"

/* The ways in which a user can name a cgroup. */
enum cgroup_naming {
	CGROUP_BY_PATH,
	CGROUP_BY_UNIT,	     /* "nginx" is nginx.service, of the system or of a user */
	CGROUP_BY_CONTAINER, /* its id, or a start of it that no other has */
};

/* Appends the one cgroup that is meant. */
struct error *cgroup_find(enum cgroup_naming naming, const char *text, cgroup_list *found);
