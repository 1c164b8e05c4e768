/*
 * Creates the registry (model/registry.h), and adds to it. No descriptor is kept: the mapping holds the lock.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "tracepoint/library.h"

#define RING_ROOM ((uint64_t)64 << 20)
#define LARGEST_ROOM ((uint64_t)4 << 30)
#define SMALLEST_ROOM ((uint64_t)4 << 20)
/* Allocated ahead, for the libraries that a program loads when it can no longer open the file. */
#define SPARE ((uint64_t)32 << 10)
#define NAME_ATTEMPTS 4

struct file file;

static struct stat identity;
static uint32_t entries_end = REGISTRY_ENTRIES;
static uint64_t allocated = REGISTRY_ENTRIES + SPARE;
static uint32_t seccomp_filters;

static uint64_t limit_on(int resource)
{
	struct rlimit limit;
	return getrlimit(resource, &limit) ? UINT64_MAX : limit.rlim_cur;
}

/* Going past the limit on a file's size would raise a signal. */
static bool allocate(int descriptor, uint64_t offset, uint64_t size)
{
	return offset + size <= limit_on(RLIMIT_FSIZE) &&
	       !posix_fallocate(descriptor, (off_t)offset, (off_t)size);
}

int file_open(void)
{
	int folder = folder_open(file.folder);
	if (folder < 0)
		return -1;
	struct stat status;
	int descriptor = openat(folder, file.name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	close(folder);
	if (descriptor < 0 || (!fstat(descriptor, &status) && status.st_dev == identity.st_dev &&
			       status.st_ino == identity.st_ino))
		return descriptor;
	close(descriptor);
	return -1;
}

bool file_allocate(uint64_t offset, uint64_t size)
{
	int descriptor = file_open();
	if (descriptor < 0)
		return false;
	bool done = allocate(descriptor, offset, size);
	close(descriptor);
	return done;
}

/* A file that is being made. */
struct fresh {
	int folder;
	int descriptor;
	struct stat status;
	char name[sizeof(file.name)];
};

/* This can fail, since another program may remove the file as unused before it is locked. */
static bool try_to_make(struct fresh *fresh)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	snprintf(fresh->name, sizeof(fresh->name), REGISTRY_PROGRAM_PREFIX "%u-%llu", process.pid,
		 now.tv_sec * 1000000000ULL + now.tv_nsec);
	fresh->descriptor = openat(fresh->folder, fresh->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fresh->descriptor < 0)
		return false;
	struct flock lock = { .l_type = F_RDLCK, .l_start = REGISTRY_LOCK_PROGRAM, .l_len = 1 };
	if (!fcntl(fresh->descriptor, F_OFD_SETLK, &lock) && !fstat(fresh->descriptor, &fresh->status) &&
	    fresh->status.st_nlink && !fchmod(fresh->descriptor, 0600) &&
	    allocate(fresh->descriptor, 0, allocated))
		return true;
	unlinkat(fresh->folder, fresh->name, 0);
	close(fresh->descriptor);
	return false;
}

/* The end is worked out anew, as another thread may have been moving it at the fork. */
static void restore_entry(struct kind *kind, void *unused)
{
	(void)unused;
	if (!kind->shared)
		return;
	memcpy(kind->shared, kind->own, kind->own->size);
	uint32_t end = (uint32_t)((char *)kind->shared - (char *)file.header) + kind->own->size;
	entries_end = end > entries_end ? end : entries_end;
}

static void fill_in(uint32_t left_out)
{
	struct registry_header *header = file.header;
	struct stat namespace;
	header->version = REGISTRY_VERSION;
	header->flags = REGISTRY_HAS_TABLES | REGISTRY_HAS_CHOICES | (has_rseq ? 0 : REGISTRY_NO_RSEQ);
	header->channel_room = file.channel_room;
	header->pid_namespace = stat("/proc/self/ns/pid", &namespace) ? 0 : namespace.st_ino;
	header->pid = process.pid;
	header->size = offsetof(struct registry_header, outer_ids) + sizeof(header->outer_ids);
	header->seccomp_filters = seccomp_filters;
	header->left_out = left_out;
	prctl(PR_GET_NAME, header->name);
	kinds_visit(restore_entry, NULL);
	header->entries_end = entries_end;
	store(&header->magic, REGISTRY_MAGIC);
}

/* Of a limited address space, all the slots together may come to take only a small share. */
static uint64_t choose_room(void)
{
	long cpus = sysconf(_SC_NPROCESSORS_CONF);
	uint64_t room = (uint64_t)(cpus > 0 ? cpus : 1) * CHANNEL_LANES * RING_ROOM;
	uint64_t share = limit_on(RLIMIT_AS) / 8;
	for (room = room < LARGEST_ROOM ? room : LARGEST_ROOM; room >= SMALLEST_ROOM; room /= 2) {
		uint64_t with_header = room / MACHINE_MAX_PAGE * MACHINE_MAX_PAGE + SMALLEST_ROOM;
		if (registry_size(with_header) <= share)
			return with_header;
	}
	return 0;
}

static bool map(const struct fresh *fresh)
{
	uint32_t left_out = file.header ? file.header->left_out : 0;
	struct slot_mapping mappings[REGISTRY_SLOTS];
	if (!mappings_map(fresh->descriptor, mappings))
		return false;
	void *memory = mmap(file.header, REGISTRY_SLOTS_START, PROT_READ | PROT_WRITE,
			    MAP_SHARED | (file.header ? MAP_FIXED : 0), fresh->descriptor, 0);
	if (memory == MAP_FAILED) {
		mappings_unmap(mappings);
		return false;
	}
	/* Dumping core would allocate every hole. */
	madvise(memory, REGISTRY_SLOTS_START, MADV_DONTDUMP);
	file.header = memory;
	mappings_adopt(mappings);
	identity = fresh->status;
	memcpy(file.name, fresh->name, sizeof(file.name));
	slots_forget();
	store(&process.file_state, FILE_OWN);
	fill_in(left_out);
	return true;
}

static bool make(void)
{
	struct fresh fresh = { .folder = folder_open(file.folder) };
	if (fresh.folder < 0)
		return false;
	folder_sweep(fresh.folder);
	bool is_made = false;
	for (int i = 0; i < NAME_ATTEMPTS && !is_made; i++)
		is_made = try_to_make(&fresh);
	bool is_mapped = is_made && map(&fresh);
	if (is_made && !is_mapped)
		unlinkat(fresh.folder, fresh.name, 0);
	if (is_made)
		close(fresh.descriptor);
	close(fresh.folder);
	return is_mapped;
}

void file_create(void)
{
	/* Whoever ran a set-gid program, say, would own its file, and could spoil it and read its events. */
	if (getauxval(AT_SECURE) && geteuid())
		return;
	thread_writer(); /* for the pid, after a bare clone() */
	seccomp_filters = sandbox_init();
	file.channel_room = choose_room();
	if (!file.channel_room)
		return;
	folder_init();
	registry_folder(file.folder, geteuid());
	if (!mkdir(file.folder, 0700))
		chmod(file.folder, 0700); /* whatever the umask */
	make();
}

bool file_replace(void)
{
	/* A hit that came before this, from an earlier fork handler, has decided the matter. */
	if (!file.header || !swap_if(&process.file_state, FILE_UNDECIDED, FILE_CHANGING))
		return false;
	if (!may_be_sandboxed() && make())
		return true;
	store(&process.file_state, FILE_INHERITED);
	return false;
}

void file_add(struct kind *kind)
{
	uint64_t end = (uint64_t)entries_end + kind->own->size;
	if (peek(&process.file_state) != FILE_OWN || end > REGISTRY_SLOTS_START)
		return;
	if (end > allocated) {
		uint64_t wanted = end + SPARE < REGISTRY_SLOTS_START ? end + SPARE : REGISTRY_SLOTS_START;
		if (is_sandboxed_at_load() || !file_allocate(allocated, wanted - allocated))
			return;
		allocated = wanted;
	}
	store(&kind->shared, memcpy((char *)file.header + entries_end, kind->own, kind->own->size));
	swap_if(&file.header->entries_end, entries_end,
		(uint32_t)end); /* never back, even after a fork here */
	entries_end = (uint32_t)end;
}
