/*
 * Before Sonde follows an exec, it must know whether the new program is set-uid or has capabilities, which it
 * would lose under ptrace. The name is relative to the thread's own root, working folder and descriptors, so
 * it is resolved through /proc/TID.
 */
#include "process/procfs/exec_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/binfmts.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/linux.h"
#include "process/procfs/procfs.h"

/* The kernel follows a chain of "#!" interpreters this far. */
#define INTERPRETER_DEPTH 5

/* Turns a name like /proc/self/exe, which would mean Sonde's own file here, into the thread's. Else NULL. */
static char *own_link(struct exec_file file)
{
	static const char *const links[][2] = { { "/proc/self/", "" },
						{ "/proc/thread-self/", "" },
						{ "/dev/fd/", "fd/" } };
	for (size_t i = 0; i < COUNT_OF(links); i++) {
		size_t length = strlen(links[i][0]);
		if (!strncmp(file.name, links[i][0], length))
			return xformat("/proc/%d/%s%s", file.tid, links[i][1], file.name + length);
	}
	return *file.name ? NULL : xformat("/proc/%d/fd/%d", file.tid, file.folder);
}

static char *starting_folder(struct exec_file file)
{
	if (*file.name == '/')
		return xformat("/proc/%d/root", file.tid);
	return file.folder == AT_FDCWD ? xformat("/proc/%d/cwd", file.tid)
				       : xformat("/proc/%d/fd/%d", file.tid, file.folder);
}

/* Gives a descriptor or -errno. Fails if a link could mean another file to Sonde than to the thread. */
static int open_exactly(struct exec_file file, int flags)
{
	scoped_free char *start = starting_folder(file);
	scoped_close int folder = open(start, O_PATH | O_CLOEXEC);
	struct open_how how = { .flags = (uint64_t)(O_PATH | O_CLOEXEC | flags),
				.resolve = *file.name == '/' ? RESOLVE_IN_ROOT : RESOLVE_NO_SYMLINKS };
	int descriptor = (int)syscall(SYS_openat2, folder, file.name, &how, sizeof(how));
	return descriptor < 0 ? -errno : descriptor;
}

static int open_as_well_as_possible(struct exec_file file)
{
	scoped_free char *path = own_link(file);
	int descriptor = path ? -1 : open_exactly(file, 0);
	if (descriptor >= 0)
		return descriptor;
	scoped_free char *start = starting_folder(file);
	if (!path)
		path = xformat("%s/%s", start, file.name);
	return open(path, O_PATH | O_CLOEXEC);
}

bool exec_file_is_absent(struct exec_file file)
{
	scoped_free char *link = own_link(file);
	/* The ids in a name under /proc depend on who asks. */
	if (link || !strncmp(file.name, "/proc/", strlen("/proc/")))
		return false;
	scoped_close int descriptor = open_exactly(file, O_NOFOLLOW);
	return descriptor == -ENOENT || descriptor == -ENOTDIR;
}

/* NULL unless the file is a script. The caller frees it. */
static char *interpreter_of(const char *path)
{
	char line[BINPRM_BUF_SIZE + 1] = { 0 };
	scoped_close int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (descriptor < 0 || read(descriptor, line, BINPRM_BUF_SIZE) < 0 || strncmp(line, "#!", 2) != 0)
		return NULL;
	const char *name = line + 2 + strspn(line + 2, " \t");
	return xstrndup(name, strcspn(name, " \t\n"));
}

static bool has_more_rights(const char *path, const struct stat *status, pid_t tid)
{
	const mode_t sets_group = S_ISGID | S_IXGRP;
	if (!(status->st_mode & (S_ISUID | S_ISGID)) && getxattr(path, "security.capability", NULL, 0) <= 0)
		return false;
	long user = procfs_status_number(tid, "Uid", 1);
	if (user == 0 || procfs_status_number(tid, "NoNewPrivs", 0) > 0)
		return false;
	return ((status->st_mode & S_ISUID) && status->st_uid != user) ||
	       ((status->st_mode & sets_group) == sets_group &&
		status->st_gid != procfs_status_number(tid, "Gid", 1)) ||
	       getxattr(path, "security.capability", NULL, 0) > 0;
}

bool exec_file_gains_rights(struct exec_file file)
{
	scoped_free char *name = NULL;
	for (int depth = 0; depth <= INTERPRETER_DEPTH; depth++) {
		scoped_close int descriptor = open_as_well_as_possible(file);
		scoped_free char *path = xformat("/proc/self/fd/%d", descriptor);
		struct stat status;
		if (descriptor < 0 || fstat(descriptor, &status) || !S_ISREG(status.st_mode))
			return false;
		free(name);
		name = interpreter_of(path);
		if (!name)
			return has_more_rights(path, &status, file.tid);
		file = (struct exec_file){ file.tid, AT_FDCWD, name };
	}
	return false;
}
