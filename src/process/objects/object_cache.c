/*
 * An open object costs descriptors and memory, and keeps a deleted file's blocks on the disk. But opening it
 * again costs the next process that loads it some time. Sonde is not told when a process ends, so each entry
 * lists the processes that had it, and their maps are read once it has not been needed for a while.
 */
#include "process/objects/object_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/descriptors.h"
#include "base/map.h"
#include "base/quantity.h"
#include "process/objects/rebuild.h"

#define SWEEP_PERIOD (SECOND / 2)
/* How long an unneeded object stays before its users are checked. Less if nobody can load it again. */
#define GRACE (30 * SECOND)
#define GRACE_IF_GONE (SECOND / 2)
#define OBJECT_LIMIT 1024
#define USER_LIMIT 64

struct cached_object {
	struct stat file;
	dev_t mapped_device; /* maps and stat() can disagree, on overlayfs and btrfs */
	ino_t mapped_inode;
	struct object *object;
	struct error *error; /* why it is no object */
	pid_list users;	     /* the latest is last */
	uint64_t last_needed;
	uint64_t last_confirmed; /* when a process was last seen to have it loaded */
};

static void entry_destroy(struct cached_object *entry)
{
	object_destroy(entry->object);
	error_destroy(entry->error);
	vec_deinit(&entry->users);
	free(entry);
}

void object_cache_deinit(struct object_cache *cache)
{
	vec_for_each(entry, &cache->entries)
		entry_destroy(*entry);
	vec_deinit(&cache->entries);
}

static bool has_changed(const struct cached_object *entry)
{
	return entry->object && elf_file_has_changed(object_file(entry->object));
}

/* Finds or makes the entry for an open file, and takes over the descriptor. */
static struct cached_object *entry_for(struct object_cache *cache, int descriptor, const char *path,
				       const char *root)
{
	struct stat file = { 0 };
	fstat(descriptor, &file);
	vec_for_each(known, &cache->entries) {
		struct cached_object *entry = *known;
		if (entry->file.st_dev != file.st_dev || entry->file.st_ino != file.st_ino)
			continue;
		/* Running out of descriptors or memory says nothing about the file. */
		bool may_work_now = entry->error && entry->error->kind == ERROR_SYSTEM;
		if (file_is_unchanged(&entry->file, &file) && !has_changed(entry) && !may_work_now) {
			close(descriptor);
			entry->last_needed = monotonic_now();
			return entry;
		}
		/* The new entry takes its place. */
		entry->file.st_ino = entry->mapped_inode = 0;
		entry->users.count = entry->last_needed = entry->last_confirmed = 0;
	}
	struct cached_object *entry = xalloc(1, sizeof(*entry));
	entry->file = file;
	entry->last_needed = monotonic_now();
	entry->error = object_open_descriptor(descriptor, path, root, &entry->object);
	vec_push(&cache->entries, entry);
	return entry;
}

/* A full list keeps its first half, since the processes that came first may be the ones that stay. */
static void add_user(struct cached_object *entry, pid_t pid)
{
	const pid_t *dropped = entry->users.count == USER_LIMIT ? entry->users.items + USER_LIMIT / 2 : NULL;
	vec_remove_if(user, &entry->users, *user == pid || user == dropped);
	vec_push(&entry->users, pid);
}

static struct error *result_of(const struct cached_object *entry, struct object **object)
{
	*object = entry->object;
	return entry->error ? error_new(entry->error->kind, "%s", entry->error->message) : NULL;
}

/* The descriptor, if the path leads to the mapped file; otherwise -1. */
static int open_if_mapped(const char *path, const struct mapping *mapping)
{
	struct stat file;
	if (stat(path, &file) || !S_ISREG(file.st_mode) || file.st_ino != mapping->inode)
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_mapped(const struct target *target, const struct mapping *mapping)
{
	scoped_free char *rooted = xformat("/proc/%d/root%s", target->tid, mapping->path);
	scoped_free char *program = xformat("/proc/%d/exe", target->tid);
	scoped_free char *exact =
		xformat("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, target->tid, mapping->start, mapping->end);
	int descriptor = open_if_mapped(exact, mapping);
	if (descriptor < 0 && !mapping->is_deleted)
		descriptor = open_if_mapped(rooted, mapping);
	if (descriptor < 0 && !mapping->is_deleted)
		descriptor = open_if_mapped(mapping->path, mapping);
	return descriptor < 0 ? open_if_mapped(program, mapping) : descriptor;
}

struct error *object_cache_mapped(struct object_cache *cache, const struct target *target,
				  const struct mapping *mapping, struct object **object)
{
	int descriptor = open_mapped(target, mapping);
	cache->latest_user = target->pid;
	if (descriptor < 0) {
		for (size_t i = cache->entries.count; i-- > 0;) {
			struct cached_object *known = cache->entries.items[i];
			if (known->mapped_device != mapping->device ||
			    known->mapped_inode != mapping->inode || has_changed(known))
				continue;
			known->last_needed = monotonic_now();
			add_user(known, target->pid);
			return result_of(known, object);
		}
		TRY(rebuild_from_memory(target, mapping, &descriptor));
	}
	bool sees_other_files = procfs_namespace(target->tid, "mnt") != procfs_namespace(getpid(), "mnt");
	scoped_free char *root = sees_other_files ? xformat("/proc/%d/root", target->tid) : NULL;
	struct cached_object *entry = entry_for(cache, descriptor, mapping->path, root);
	entry->mapped_device = mapping->device;
	entry->mapped_inode = mapping->inode;
	add_user(entry, target->pid);
	return result_of(entry, object);
}

struct error *object_cache_path(struct object_cache *cache, const char *path, struct object **object)
{
	/* object_open() gives the better error messages. The descriptor is only for finding the entry. */
	scoped(object_destroy_at) struct object *checked = NULL;
	TRY(object_open(path, &checked));
	int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (descriptor < 0)
		return error_system("cannot open %s", path);
	return result_of(entry_for(cache, descriptor, object_real_path(checked), NULL), object);
}

struct sweep {
	struct map processes; /* whose maps have been read */
	struct map files;     /* from the hash of each file that those have as code, to one of them */
};

static void sweep_deinit(struct sweep *sweep)
{
	map_deinit(&sweep->processes);
	map_deinit(&sweep->files);
}

static void add_mapped_files(struct sweep *sweep, pid_t pid)
{
	scoped(maps_deinit) struct maps maps = { 0 };
	if (map_get(&sweep->processes, (uint64_t)pid))
		return;
	map_put(&sweep->processes, (uint64_t)pid, true);
	error_drop(maps_read(pid, &maps));
	vec_for_each(mapping, &maps.list) {
		if (mapping->is_executable && mapping->inode)
			map_put(&sweep->files, hash_number(mapping->device, mapping->inode), (uintptr_t)pid);
	}
}

static bool is_deleted(const struct cached_object *entry)
{
	struct stat now;
	return entry->object && !fstat(object_file(entry->object)->descriptor, &now) && !now.st_nlink;
}

static bool find_user(struct sweep *sweep, struct cached_object *entry)
{
	uint64_t key = hash_number(entry->mapped_device, entry->mapped_inode);
	if (!entry->mapped_inode)
		return false;
	for (size_t i = 0; i < entry->users.count && !map_get(&sweep->files, key); i++)
		add_mapped_files(sweep, entry->users.items[i]);
	/* Forked children are not listed, and only root could open their deleted library again. */
	scoped_vec pid_list all = { 0 };
	if (!map_get(&sweep->files, key) && geteuid() && is_deleted(entry) &&
	    !object_interpreter(entry->object))
		procfs_processes(&all);
	for (size_t i = 0; i < all.count && !map_get(&sweep->files, key); i++)
		add_mapped_files(sweep, all.items[i]);
	if (all.count && map_get(&sweep->files, key)) {
		entry->users.count = 0;
		add_user(entry, (pid_t)map_get(&sweep->files, key));
	}
	return map_get(&sweep->files, key);
}

static bool is_abandoned(struct sweep *sweep, struct cached_object *entry, uint64_t now)
{
	uint64_t idle = now - MAX(entry->last_needed, entry->last_confirmed);
	if (idle < GRACE_IF_GONE ||
	    (idle < GRACE && entry->last_needed && !is_deleted(entry) && !has_changed(entry)))
		return false;
	entry->last_confirmed = now;
	return !find_user(sweep, entry);
}

static int compare_needs(const void *first, const void *second)
{
	const struct cached_object *const *a = first;
	const struct cached_object *const *b = second;
	return COMPARE((*a)->last_needed, (*b)->last_needed);
}

void object_cache_trim(struct object_cache *cache, void (*forget)(void *context, const struct object *object),
		       void *context)
{
	uint64_t now = monotonic_now();
	size_t limit = descriptors_share(OBJECT_LIMIT);
	size_t excess = cache->entries.count > limit ? cache->entries.count - limit : 0;
	bool sweeps = now >= cache->next_sweep;
	if (!sweeps && !excess)
		return;
	if (sweeps)
		cache->next_sweep = now + SWEEP_PERIOD;
	scoped(sweep_deinit) struct sweep sweep = { 0 };
	size_t kept = 0;
	vec_sort(&cache->entries, compare_needs);
	vec_for_each(each, &cache->entries) {
		struct cached_object *entry = *each;
		/* One process may have more objects than the limit, and needs them all at each dlopen. */
		bool is_latest = entry->users.count && *vec_last(&entry->users) == cache->latest_user;
		if (!(excess && !is_latest) && !(sweeps && is_abandoned(&sweep, entry, now))) {
			cache->entries.items[kept++] = entry;
			continue;
		}
		excess -= excess > 0;
		if (entry->object)
			forget(context, entry->object);
		entry_destroy(entry);
	}
	cache->entries.count = kept;
}
