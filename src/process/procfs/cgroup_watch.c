/*
 * The kernel does not announce a cgroup's new processes, so their lists are polled. A process that comes and
 * goes between two polls is in neither list. But whoever put it there has written to a file of the cgroup,
 * or made the cgroup anew, and inotify tells of that. So the loss can at least be said.
 */
#include "process/procfs/cgroup_watch.h"

#include <limits.h>
#include <sys/inotify.h>

#include "base/file.h"
#include "base/text.h"

void cgroup_watch_deinit(struct cgroup_watch *watching)
{
	map_deinit(&watching->members);
	scoped_close_at(&watching->inotify);
}

void cgroup_changes_deinit(struct cgroup_changes *changes)
{
	vec_deinit(&changes->entered);
	vec_deinit(&changes->left);
}

static void watch_folder(void *context, const char *folder)
{
	inotify_add_watch(((struct cgroup_watch *)context)->inotify, folder, IN_MODIFY | IN_MASK_ADD);
}

static bool tells_of_arrival(const struct inotify_event *event, const cgroup_list *cgroups)
{
	if (!event->len)
		return false;
	if (event->mask & IN_MODIFY)
		return !strcmp(event->name, "cgroup.procs") || !strcmp(event->name, "tasks");
	vec_for_each(cgroup, cgroups) {
		if (!strcmp(path_base_name(cgroup->folder), event->name) && access(cgroup->folder, F_OK))
			return true;
	}
	return false;
}

static bool has_signs_of_arrival(const struct cgroup_watch *watching, const cgroup_list *cgroups)
{
	_Alignas(struct inotify_event) char bytes[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
	bool has_signs = false;
	for (ssize_t size; (size = read(watching->inotify, bytes, sizeof(bytes))) > 0;) {
		for (const char *at = bytes; at < bytes + size;) {
			const struct inotify_event *event = (const void *)at;
			has_signs |= tells_of_arrival(event, cgroups);
			at += sizeof(*event) + event->len;
		}
	}
	return has_signs;
}

void cgroup_watch_poll(struct cgroup_watch *watching, const cgroup_list *cgroups,
		       struct cgroup_changes *changes)
{
	scoped_vec pid_list pids = { 0 };
	struct map members = { 0 };
	if (watching->inotify < 0)
		watching->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	changes->has_signs_of_arrival = has_signs_of_arrival(watching, cgroups);
	vec_for_each(cgroup, cgroups) {
		scoped_free char *parent = path_folder(cgroup->folder);
		inotify_add_watch(watching->inotify, parent, IN_CREATE | IN_MASK_ADD);
		cgroup_add_processes(cgroup, &pids, watch_folder, watching);
	}
	vec_for_each(pid, &pids) {
		if (*pid <= 0 || *pid == getpid() || map_get(&members, (uint64_t)*pid))
			continue;
		map_put(&members, (uint64_t)*pid, true);
		if (!map_get(&watching->members, (uint64_t)*pid))
			vec_push(&changes->entered, *pid);
	}
	map_for_each(former, &watching->members) {
		if (!map_get(&members, former->key))
			vec_push(&changes->left, (pid_t)former->key);
	}
	map_deinit(&watching->members);
	watching->members = members;
}
