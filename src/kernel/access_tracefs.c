#include "kernel/access_tracefs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/mount.h>
#include <mntent.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/text.h"

#define USUAL_PLACE "/sys/kernel/tracing"

struct error *tracefs_read(int root, const char *path, char **text)
{
	scoped_close int file = openat(root, path, O_RDONLY | O_CLOEXEC);
	scoped(buffer_deinit) struct buffer content = { 0 };
	if (file < 0 && errno == EPERM)
		return tracefs_locked_down();
	if (file < 0 || !file_read_all(file, &content))
		return error_system("cannot read %s%s", path[0] == '/' ? "" : "tracefs's ", path);
	*text = buffer_take_text(&content);
	return NULL;
}

bool tracefs_write(int root, const char *path, int mode, const char *text)
{
	scoped_close int file = openat(root, path, O_WRONLY | O_CLOEXEC | mode);
	return file >= 0 && file_write_all(file, text, strlen(text));
}

/*
 * The log keeps old entries, and other programs' too. Each is three lines:
 *   [ 12.345678] trace_kprobe: error: REASON
 *     Command: TEXT
 *              ^
 */
char *tracefs_reason(int root, const char *log, const char *part)
{
	static const char mark[] = ": error: ";
	static const char lead[] = "  Command: ";
	scoped_free char *text = NULL;
	if (error_drop(tracefs_read(root, log, &text)))
		return NULL;
	char *found = NULL;
	const char *reason = NULL;
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (line[0] == '[' && strstr(line, mark))
			reason = strstr(line, mark) + strlen(mark);
		if (!reason || !rest || !starts_with(line, lead) || !strstr(line, part))
			continue;
		size_t column = strspn(rest, " ");
		const char *at = column >= strlen(lead) && column < strlen(line) ? line + column : "";
		at += strspn(at, " ");
		free(found);
		found = *at ? xformat("%s, at '%.*s'", reason, (int)strcspn(at, " "), at) : xstrdup(reason);
	}
	return found;
}

struct error *tracefs_locked_down(void)
{
	return error_new(ERROR_UNSUPPORTED,
			 "the kernel is locked down, which forbids tracing it, even for root; "
			 "boot with 'lockdown=integrity' in place of 'lockdown=confidentiality'");
}

static bool says_locked_down(void)
{
	scoped_free char *modes = file_first_line("/sys/kernel/security/lockdown");
	return modes && strstr(modes, "[confidentiality]");
}

static bool kernel_lacks_tracefs(void)
{
	scoped(buffer_deinit) struct buffer known = { 0 };
	return !error_drop(file_read("/proc/filesystems", &known)) &&
	       !strstr(buffer_text(&known), "\ttracefs\n");
}

/* This goes by the mount table, as a mere look below debugfs would mount tracefs there for everyone. */
static int open_mounted(bool *is_mounted)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	struct mntent entry;
	char room[4096];
	int root = -1;
	while (table && root < 0 && getmntent_r(table, &entry, room, sizeof(room))) {
		if (strcmp(entry.mnt_type, "tracefs") != 0)
			continue;
		scoped_close int folder = open(entry.mnt_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
		struct statfs system;
		if (folder < 0)
			*is_mounted |= errno == EACCES;
		else if (!fstatfs(folder, &system) && system.f_type == TRACEFS_MAGIC &&
			 (faccessat(folder, "events", F_OK, AT_EACCESS) == 0 || errno == EACCES))
			root = take_descriptor(&folder);
	}
	if (table)
		endmntent(table);
	*is_mounted |= root >= 0;
	return root;
}

/* Makes a mount that is attached nowhere and ends with its descriptors. Options would affect all mounts. */
static int mount_privately(void)
{
	scoped_close int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
}

static struct error *no_permission(void)
{
	return error_new(ERROR_DENIED, "no permission to use tracefs");
}

static struct error *check_usable(int root)
{
	scoped_close int file = openat(root, "tracing_on", O_RDONLY | O_CLOEXEC);
	/* A kernel that boots locked down makes no files at all. */
	if (file < 0 && (errno == EPERM || errno == ENOENT))
		return tracefs_locked_down();
	if (!faccessat(root, "instances", W_OK | X_OK, AT_EACCESS))
		return NULL;
	if (errno == EROFS)
		return error_new(ERROR_DENIED, "tracefs is mounted read-only");
	return errno == EACCES ? no_permission() : error_system("cannot use tracefs's instances");
}

struct error *tracefs_open_root(int *root)
{
	if (says_locked_down())
		return tracefs_locked_down();
	bool is_mounted = false;
	scoped_close int folder = open_mounted(&is_mounted);
	if (folder < 0 && (folder = mount_privately()) < 0) {
		int number = errno;
		if (kernel_lacks_tracefs())
			return error_new(
				ERROR_UNSUPPORTED,
				"this kernel has no tracefs; use one that is built with CONFIG_FTRACE");
		if (is_mounted)
			return no_permission();
		if (number == EPERM || number == EACCES)
			return error_new(ERROR_DENIED,
					 "tracefs is not mounted, and this process is not allowed "
					 "to mount it");
		errno = number;
		return error_hint(error_system("tracefs is not mounted, and cannot be mounted privately"),
				  "run 'sudo mount -t tracefs none " USUAL_PLACE "'");
	}
	TRY(check_usable(folder));
	*root = take_descriptor(&folder);
	return NULL;
}
