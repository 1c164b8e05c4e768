#include "process/procfs/attributes.h"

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
	attributes->are_known = true;
}

bool selection_takes(const struct selection *selection, struct attributes *attributes)
{
	for (int attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++) {
		const struct id_set *set = &selection->sets[attribute];
		if (set->is_limited && !attributes->are_known)
			learn_attributes(attributes);
		if (!id_set_has(set, attributes->values[attribute]))
			return false;
	}
	return true;
}
