/* The options that name cgroups, which `record`, `trace`, `stat` and the session commands share. */
#pragma once

#include "cli/options.h"
#include "process/discovery/cgroup_names.h"

static inline struct error *flag_take_cgroup(const struct flag *flag, const char *value)
{
	return cgroup_find(*(const enum cgroup_naming *)flag->detail, value, flag->context);
}

/* clang-format off */
/* Each appends to a cgroup_list. */
#define CGROUP_FLAG(name, naming, list) \
	{ name, 0, FLAG_TEXT, .then = flag_take_cgroup, list, (&(enum cgroup_naming){ naming }) }
#define CGROUP_FLAGS(list) \
	CGROUP_FLAG("cgroup", CGROUP_BY_PATH, list), \
	CGROUP_FLAG("unit", CGROUP_BY_UNIT, list), \
	CGROUP_FLAG("container", CGROUP_BY_CONTAINER, list)
/* clang-format on */
