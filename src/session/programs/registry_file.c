#include "session/programs/registry_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/map.h"

#define CHANNEL_ROOM_LIMIT ((uint64_t)1 << 44)

/* Replaces what another user has put at root's path. An exchange leaves no moment for a second try. */
static void move_foreign_folder_aside(const char *path)
{
	char aside[] = REGISTRY_PARENT "/sonde-ousted-XXXXXX";
	struct stat status;
	if (lstat(path, &status) || status.st_uid == geteuid() || !mkdtemp(aside))
		return;
	renameat2(AT_FDCWD, aside, AT_FDCWD, path, RENAME_EXCHANGE);
	remove(aside);
}

int registry_folder_open(uid_t user, bool creates)
{
	char path[REGISTRY_FOLDER_SIZE];
	struct stat status;
	registry_folder(path, user);
	if (creates && mkdir(path, S_IRWXU) && !geteuid())
		move_foreign_folder_aside(path);
	scoped_close int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0 || fstat(folder, &status) || status.st_uid != user ||
	    (status.st_mode & (S_IRWXG | S_IRWXO)))
		return -1;
	return take_descriptor(&folder);
}

struct error *registry_file_open(int folder, const char *name, uid_t owner, struct quota *quota_or_null,
				 struct registry_file *file)
{
	*file = (struct registry_file){ .descriptor = -1,
					.name = xstrdup(name),
					.owner = owner,
					.quota = quota_or_null,
					.entries_end = REGISTRY_ENTRIES };
	if (file->quota)
		file->quota->programs++;
	struct registry_header *first = &file->first;
	struct stat status;
	file->descriptor = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (file->descriptor < 0 || fstat(file->descriptor, &status))
		return error_system("cannot open the registry %s", name);
	if (!S_ISREG(status.st_mode) || status.st_uid != owner)
		return error_new(ERROR_DENIED, "%s is not a registry of user %u", name, owner);
	file->inode = status.st_ino;
	/* The program stores the magic number last, so the rest is whole only if it is read afterwards. */
	if (pread(file->descriptor, &first->magic, sizeof(first->magic), 0) != sizeof(first->magic) ||
	    first->magic != REGISTRY_MAGIC ||
	    pread(file->descriptor, first, sizeof(*first), 0) != sizeof(*first))
		return error_new(ERROR_NOT_READY, "the registry %s is not filled in", name);
	if (first->version != REGISTRY_VERSION)
		return error_new(ERROR_UNSUPPORTED,
				 "%s has version %u of the registry, and this Sonde reads version %d; use "
				 "the Sonde that its libsonde came with",
				 name, first->version, REGISTRY_VERSION);
	if (first->channel_room % MACHINE_MAX_PAGE || first->channel_room > CHANNEL_ROOM_LIMIT)
		return error_new(ERROR_DAMAGED, "the registry %s is damaged", name);
	return guarded_map(file->descriptor, 0, REGISTRY_SLOTS_START, &file->front);
}

bool registry_file_lock(const struct registry_file *file, short type, off_t start, off_t length)
{
	struct flock lock = { .l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = length };
	return !fcntl(file->descriptor, F_OFD_SETLK, &lock);
}

bool registry_file_is_alive(const struct registry_file *file)
{
	struct flock lock = {
		.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = REGISTRY_LOCK_PROGRAM, .l_len = 1
	};
	return fcntl(file->descriptor, F_OFD_GETLK, &lock) || lock.l_type == F_RDLCK;
}

/* Each recorder unlocks first, so that of several that leave together the last can get the lock. */
static void remove_if_unused(const struct registry_file *file)
{
	registry_file_lock(file, F_UNLCK, 0, 0);
	if (!registry_file_lock(file, F_WRLCK, 0, 0))
		return;
	struct stat status;
	scoped_close int folder = registry_folder_open(file->owner, false);
	if (folder >= 0 && !fstatat(folder, file->name, &status, AT_SYMLINK_NOFOLLOW) &&
	    status.st_ino == file->inode)
		unlinkat(folder, file->name, 0);
	registry_file_lock(file, F_UNLCK, 0, 0);
}

void registry_file_deinit(struct registry_file *file)
{
	if (file->front) {
		guarded_unmap(file->front);
		remove_if_unused(file);
	}
	if (file->quota) {
		file->quota->programs--;
		file->quota->descriptions -= file->charged;
	}
	scoped_close_at(&file->descriptor);
	vec_deinit(&file->events);
	arena_deinit(&file->arena);
	free(file->name);
}

static void add_event(struct registry_file *file, const uint8_t *bytes, size_t size)
{
	const size_t description = offsetof(struct registry_entry, size);
	struct registered_event event = { .offset = file->entries_end, .size = size };
	if (!offered_event_read(bytes, size, &file->arena, &event.offered)) {
		file->unreadable++;
		return;
	}
	event.hash = hash_bytes(0, bytes + description, size - description);
	event.bytes = arena_copy(&file->arena, bytes, size, 1);
	vec_push(&file->events, event);
}

static bool afford(struct registry_file *file, size_t size)
{
	file->exceeds_quota = file->quota && file->quota->descriptions + size > QUOTA_DESCRIPTIONS;
	if (file->quota && !file->exceeds_quota) {
		file->quota->descriptions += size;
		file->charged += size;
	}
	return !file->exceeds_quota;
}

void registry_file_catch_up(struct registry_file *file)
{
	uint32_t end = __atomic_load_n(&registry_file_header(file)->entries_end, __ATOMIC_ACQUIRE);
	if (end <= file->entries_end || end > REGISTRY_SLOTS_START || !afford(file, end - file->entries_end))
		return;
	scoped_free uint8_t *bytes = xalloc(end - file->entries_end, 1);
	ssize_t got = pread(file->descriptor, bytes, end - file->entries_end, file->entries_end);
	for (struct cursor cursor = cursor_over(bytes, MAX(got, 0)); file->entries_end < end;) {
		struct cursor start = cursor;
		struct registry_entry head;
		if (!cursor_read(&start, &head, sizeof(head)) || head.size < sizeof(head) ||
		    head.size % sizeof(uint64_t) || head.size > cursor_left(&cursor)) {
			/* Nothing after it can be found. */
			file->unreadable++;
			file->entries_end = REGISTRY_SLOTS_START;
			return;
		}
		add_event(file, cursor_take(&cursor, head.size), head.size);
		file->entries_end += head.size;
	}
}

size_t registry_file_revision(struct registry_file *file)
{
	registry_file_catch_up(file);
	size_t left_out = __atomic_load_n(&registry_file_header(file)->left_out, __ATOMIC_RELAXED);
	return 2 * (file->events.count + file->unreadable + left_out) + file->exceeds_quota;
}
