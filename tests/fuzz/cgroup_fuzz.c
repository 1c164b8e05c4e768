/* A mountinfo file, and after a NUL a process's list of its cgroups. */
#include "fuzz.h"
#include "process/procfs/cgroup.h"

static bool is_named_in(const struct cgroup *cgroup, const char *text)
{
	scoped_free char *copy = xstrdup(text);
	return cgroup_is_named_in(cgroup, copy);
}

void fuzz(struct cursor input)
{
	scoped_free char *mounts = fuzz_text(&input);
	scoped_free char *list = fuzz_text(&input);
	scoped(cgroup_list_deinit) cgroup_list tops = { 0 };
	cgroup_parse_mounts(mounts, &tops);
	vec_for_each(top, &tops) {
		scoped(cgroup_deinit) struct cgroup below = cgroup_below(top, "a");
		bool is_in_top = is_named_in(top, list);
		REQUIRE(is_in_top || !is_named_in(&below, list));
	}
}
