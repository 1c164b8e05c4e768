#include "daemon/targets.h"

#include <errno.h>
#include <signal.h>

#include "daemon/call.h"

#define CGROUP_LIMIT 256

static struct error *open_cgroups(struct targets *targets)
{
	scoped(cgroup_list_deinit) cgroup_list cgroups = { 0 };
	if (targets->pids.is_limited || targets->has_no_children)
		return refuse(
			INVALID,
			"--cgroup, --unit and --container take whole cgroups, so they do not go with %s",
			targets->pids.is_limited ? "--pid" : "--no-children");
	if (targets->cgroups.count > CGROUP_LIMIT)
		return refuse(INVALID, "too many cgroups; the limit is %d, so name one above them",
			      CGROUP_LIMIT);
	vec_for_each(folder, &targets->cgroups) {
		struct cgroup cgroup;
		scoped_error struct error *error = cgroup_open(*folder, &cgroup);
		if (error)
			return refuse(INVALID, "%s", error->message);
		vec_push(&cgroups, cgroup);
	}
	targets->service = process_set_of_cgroups(&cgroups);
	return NULL;
}

struct error *targets_read(const struct call *call, struct targets *targets)
{
	scoped_vec pid_list roots = { 0 };
	TRY(call_pids(call, &targets->pids));
	call_texts(call, "cgroups", &targets->cgroups);
	targets->has_no_children = call_flag(call, "no_children");
	if (targets->cgroups.count)
		return open_cgroups(targets);
	if (targets->has_no_children && !targets->pids.is_limited)
		return refuse(
			INVALID,
			"--no-children leaves out the descendants of --pid, and there is none; give one");
	vec_for_each(pid, &targets->pids.ids)
		vec_push(&roots, (pid_t)*pid);
	if (roots.count && !targets->has_no_children)
		targets->service = process_set_of_trees(&roots, true);
	return NULL;
}

void targets_deinit(struct targets *targets)
{
	id_list_deinit(&targets->pids);
	string_list_deinit(&targets->cgroups);
	process_set_destroy(take(targets->service));
}

struct error *targets_check_alive(struct call *call, const struct targets *targets)
{
	scoped_vec pid_list ended = { 0 };
	vec_for_each(pid, &targets->pids.ids) {
		if (kill((pid_t)*pid, 0) && errno == ESRCH)
			vec_push(&ended, (pid_t)*pid);
	}
	if (ended.count && ended.count == targets->pids.ids.count)
		return refuse(INVALID, "there is no process %d", ended.items[0]);
	if (ended.count == 1)
		call_warn(call, "process %d has exited", ended.items[0]);
	else if (ended.count)
		call_warn(call, "process %d and %zu more have exited", ended.items[0], ended.count - 1);
	return NULL;
}

bool targets_are_limited(const struct targets *targets)
{
	return targets->pids.is_limited || targets->cgroups.count;
}

bool targets_equal(const struct targets *targets, const struct targets *other)
{
	bool is_equal = id_list_equals(&targets->pids, &other->pids) &&
			targets->has_no_children == other->has_no_children &&
			targets->cgroups.count == other->cgroups.count;
	for (size_t i = 0; is_equal && i < targets->cgroups.count; i++)
		is_equal = !strcmp(targets->cgroups.items[i], other->cgroups.items[i]);
	return is_equal;
}

void targets_narrow(const struct targets *targets, struct selection *selection, struct id_list *pids)
{
	if (targets->service)
		selection->services[selection->services[0] ? 1 : 0] = targets->service;
	else
		id_list_narrow(pids, &targets->pids);
}
