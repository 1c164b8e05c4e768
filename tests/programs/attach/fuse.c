/*
 * Preloaded into Sonde, kills it just after its FUSE_STEP-th call that acts on a process, and says how many
 * threads of FUSE_TARGET were stopped by ptrace then. A Sonde that survives says how many steps it took.
 *
 * With FUSE_NO_FORCE=1, /proc/PID/mem does not write to code, as under proc_mem.force_override=never.
 * With FUSE_POKES=1, only the calls of PTRACE_POKETEXT are steps.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#define POKETEXT 4

static long steps;

static int count_held(void)
{
	char path[512];
	int held = 0;
	snprintf(path, sizeof(path), "/proc/%s/task", getenv("FUSE_TARGET"));
	DIR *folder = opendir(path);
	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		char line[128] = "";
		snprintf(path, sizeof(path), "/proc/%s/task/%s/stat", getenv("FUSE_TARGET"), entry->d_name);
		FILE *file = fopen(path, "r");
		if (!file)
			continue;
		held += fgets(line, sizeof(line), file) && strstr(line, ") t ");
		fclose(file);
	}
	if (folder)
		closedir(folder);
	return held;
}

static int is_set(const char *name)
{
	const char *value = getenv(name);
	return value && *value == '1';
}

static long step(const char *name, long first, long second, long third, long fourth)
{
	long (*real)(long, long, long, long) = dlsym(RTLD_NEXT, name);
	int counts = !is_set("FUSE_POKES") || (!strcmp(name, "ptrace") && (int)first == POKETEXT);
	int is_last = counts && __atomic_add_fetch(&steps, 1, __ATOMIC_RELAXED) == atol(getenv("FUSE_STEP"));
	if (is_last)
		dprintf(STDERR_FILENO, "fuse: holding %d\n", count_held());
	long result = real(first, second, third, fourth);
	if (is_last)
		kill(getpid(), SIGKILL);
	return result;
}

long ptrace(long request, long tid, long address, long data)
{
	return step("ptrace", request, tid, address, data);
}

/* The thread whose /proc/TID/mem this is, or 0. */
static pid_t owner_of_memory(int descriptor)
{
	char path[64];
	char link[64] = "";
	char *end = link;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", descriptor);
	long tid = readlink(path, link, sizeof(link) - 1) > 0 ? strtol(link + strlen("/proc/"), &end, 10) : 0;
	return strcmp(end, "/mem") ? 0 : (pid_t)tid;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite64(int descriptor, const void *bytes, size_t size, off64_t offset)
{
	pid_t tid = is_set("FUSE_NO_FORCE") ? owner_of_memory(descriptor) : 0;
	if (tid &&
	    process_vm_writev(tid, &(struct iovec){ (void *)bytes, size }, 1,
			      &(struct iovec){ (void *)offset, size }, 1, 0) < 0 &&
	    errno == EFAULT)
		return -1;
	return step("pwrite64", descriptor, (long)bytes, (long)size, offset);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
	return pwrite64(descriptor, bytes, size, offset);
}

__attribute__((destructor)) static void report(void)
{
	dprintf(STDERR_FILENO, "fuse: steps %ld\n", steps);
}
