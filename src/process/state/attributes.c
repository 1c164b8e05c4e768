#include "process/state/attributes.h"

#include "base/file.h"
#include "process/procfs/procfs.h"

/* An id as the process's own user namespace shows it. */
static int64_t as_seen_inside(pid_t tid, const char *map_name, int64_t id)
{
	scoped_free char *path = xformat("/proc/%d/%s", tid, map_name);
	scoped(buffer_deinit) struct buffer lines = { 0 };
	if (procfs_namespace(tid, "user") == procfs_namespace(getpid(), "user") ||
	    error_drop(file_read(path, &lines)))
		return id;
	for (char *at = buffer_text(&lines);;) {
		int64_t inside = strtoll(at, &at, 10);
		int64_t outside = strtoll(at, &at, 10);
		int64_t count = strtoll(at, &at, 10);
		if (!count)
			return -1;
		if (id >= outside && id - outside < count)
			return inside + id - outside;
	}
}

static void learn_attributes(struct attributes *attributes)
{
	int64_t *values = attributes->values;
	values[ATTRIBUTE_PID] = attributes->pid;
	values[ATTRIBUTE_VPID] = procfs_status_number(attributes->tid, "NStgid", -1);
	values[ATTRIBUTE_UID] = procfs_status_number(attributes->tid, "Uid", 0);
	values[ATTRIBUTE_GID] = procfs_status_number(attributes->tid, "Gid", 0);
	values[ATTRIBUTE_VUID] = as_seen_inside(attributes->tid, "uid_map", values[ATTRIBUTE_UID]);
	values[ATTRIBUTE_VGID] = as_seen_inside(attributes->tid, "gid_map", values[ATTRIBUTE_GID]);
	for (size_t i = 0; i < SELECTION_SERVICES; i++)
		attributes->marks[i] = 0;
	attributes->are_known = true;
}

static bool is_in_services(const struct selection *selection, struct attributes *attributes)
{
	for (size_t i = 0; i < SELECTION_SERVICES && selection->services[i]; i++) {
		uint32_t mark = process_set_mark(selection->services[i]);
		if (!attributes->are_known)
			learn_attributes(attributes);
		if (attributes->marks[i] != mark)
			attributes->is_member[i] = process_set_has(selection->services[i], attributes->pid);
		attributes->marks[i] = mark;
		if (!attributes->is_member[i])
			return false;
	}
	return true;
}

bool selection_takes(const struct selection *selection, struct attributes *attributes)
{
	if (!is_in_services(selection, attributes))
		return false;
	for (int attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++) {
		const struct id_set *set = &selection->sets[attribute];
		if (set->is_limited && !attributes->are_known)
			learn_attributes(attributes);
		if (!id_set_has(set, attributes->values[attribute]))
			return false;
	}
	return true;
}

void selection_list(const struct selection *selection, pid_list *pids)
{
	const struct id_set *named = &selection->sets[ATTRIBUTE_PID];
	pids->count = 0;
	for (size_t i = 0; named->is_limited && i < named->count; i++)
		vec_push(pids, (pid_t)named->ids[i]);
	if (!named->is_limited && selection->services[0])
		process_set_list(selection->services[0], pids);
	else if (!named->is_limited)
		procfs_processes(pids);
	vec_remove_if(pid, pids,
		      *pid <= 0 || *pid == getpid() ||
			      !selection_takes(selection, &(struct attributes){ .pid = *pid, .tid = *pid }));
}
