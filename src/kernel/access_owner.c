/*
 * Instances and probes outlive a Sonde that is killed, so the next one must tell which are abandoned. A name
 * is sonde_PID_TOKEN, where the pid is only for people: the owner locks byte TOKEN of the folder "instances".
 * All mounts of tracefs share inodes, so that lock shows in every namespace, and it ends when the owner dies.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/random.h>

#include "base/text.h"
#include "kernel/access_tracefs.h"

#define TOKEN_DIGITS 12

static struct flock byte_at(uint64_t token, short type)
{
	return (struct flock){ .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)token, .l_len = 1 };
}

/* Whether `name` is of a Sonde's making, and nobody but this owner holds its lock. */
static bool is_unclaimed(const struct owner *owner, const char *name)
{
	const char *pid = name;
	if (!skip_prefix(&pid, KERNEL_NAME_PREFIX))
		return false;
	const char *end = pid + strspn(pid, "0123456789");
	if (end == pid || *end != '_' || strspn(end + 1, "0123456789abcdef") != TOKEN_DIGITS)
		return false;
	struct flock lock = byte_at(strtoull(end + 1, NULL, 16), F_WRLCK);
	return !fcntl(owner->lock, F_OFD_GETLK, &lock) && lock.l_type == F_UNLCK;
}

bool owner_remove_instance(int root, const char *name)
{
	scoped_free char *path = xformat("instances/%s", name);
	if (!unlinkat(root, path, AT_REMOVEDIR))
		return true;
	int number = errno;
	scoped_free char *all_events = xformat("%s/events/enable", path);
	tracefs_write(root, all_events, O_TRUNC, "0");
	errno = number;
	return false;
}

bool owner_remove_probe(int root, const char *event)
{
	scoped_free char *line = xformat("-:%s\n", event);
	return tracefs_write(root, "dynamic_events", O_APPEND, line);
}

/* Returns whether one of the owner's own is busy. */
static bool sweep_instances(const struct owner *owner)
{
	int descriptor = openat(owner->root, "instances", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
	if (!folder)
		return false;
	scoped(string_list_deinit) string_list names = { 0 };
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (is_unclaimed(owner, entry->d_name))
			vec_push(&names, xstrdup(entry->d_name));
	}
	closedir(folder);
	bool is_busy = false;
	vec_for_each(name, &names)
		is_busy |= !owner_remove_instance(owner->root, *name) && errno == EBUSY &&
			   starts_with(*name, owner->name);
	return is_busy;
}

/* The newest first, since an event probe holds the event that it is attached to. */
static void sweep_probes(const struct owner *owner)
{
	scoped_free char *text = NULL;
	if (error_drop(tracefs_read(owner->root, "dynamic_events", &text)))
		return;
	scoped_vec VEC(const char *) events = { 0 };
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *event = strchr(strsep(&line, " \t"), ':');
		if (event && is_unclaimed(owner, event + 1))
			vec_push(&events, event + 1);
	}
	while (events.count)
		owner_remove_probe(owner->root, events.items[--events.count]);
}

bool owner_sweep(const struct owner *owner)
{
	bool is_busy = sweep_instances(owner);
	sweep_probes(owner);
	return !is_busy;
}

struct error *owner_init(struct owner *owner)
{
	scoped_close int root = -1;
	TRY(tracefs_open_root(&root));
	uint64_t token = 0;
	if (getrandom(&token, TOKEN_DIGITS / 2, 0) < 0)
		return error_system("cannot choose a name for Sonde's part of tracefs");
	scoped_close int lock = openat(root, "instances", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct flock byte = byte_at(token, F_RDLCK);
	if (lock < 0 || fcntl(lock, F_OFD_SETLK, &byte))
		return error_system("cannot lock tracefs's instances");
	owner->root = take_descriptor(&root);
	owner->lock = take_descriptor(&lock);
	snprintf(owner->name, sizeof(owner->name), KERNEL_NAME_PREFIX "%d_%0*" PRIx64, getpid(), TOKEN_DIGITS,
		 token);
	owner_sweep(owner);
	return NULL;
}

void owner_deinit(struct owner *owner)
{
	close(owner->lock);
	close(owner->root);
}
