#include "process/procfs/permission.h"

#include <linux/capability.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "process/procfs/procfs.h"

int permission_yama_scope(void)
{
	scoped_free char *line = file_first_line("/proc/sys/kernel/yama/ptrace_scope");
	return line ? (int)strtol(line, NULL, 10) : 0;
}

bool permission_has_ptrace_capability(void)
{
	scoped_free char *capabilities = procfs_status(getpid(), "CapEff");
	return capabilities && (strtoull(capabilities, NULL, 16) >> CAP_SYS_PTRACE & 1);
}

static struct error *held_by(pid_t tid, pid_t tracer)
{
	struct procfs_stat stat = { .name = "?" };
	pid_t process = (pid_t)procfs_status_number(tracer, "Tgid", 0);
	procfs_stat(process, &stat);
	/* Any Sonde, this one included, holds a thread only for a moment, so it is worth trying again. */
	if (process < 0 || process == getpid() || !strcmp(stat.name, "sonde"))
		return error_new(ERROR_NOT_READY, "cannot attach to %d: another Sonde (pid %d) is holding it",
				 tid, process);
	return error_new(ERROR_DENIED,
			 "cannot attach to %d: it is being traced by %s (pid %d); detach that debugger first",
			 tid, stat.name, process);
}

static struct error *lacks_rights(pid_t tid)
{
	scoped_free char *path = xformat("/proc/%d/mem", tid);
	struct stat memory;
	int scope = permission_yama_scope();
	for (int i = 0; i < 3; i++) {
		long owner = procfs_status_number(tid, "Uid", i);
		if (owner < 0 || owner == getuid())
			continue;
		const struct passwd *user = getpwuid((uid_t)owner);
		scoped_free char *name = user ? xstrdup(user->pw_name) : xformat("%ld", owner);
		return error_new(ERROR_DENIED,
				 "cannot attach to %d: it belongs to another user (%s); use sudo", tid, name);
	}
	if (!stat(path, &memory) && memory.st_uid != geteuid())
		return error_new(
			ERROR_DENIED,
			"cannot attach to %d: it has changed its user or made itself undumpable; use sudo",
			tid);
	if (scope)
		return error_new(
			ERROR_DENIED, "cannot attach to %d: kernel.yama.ptrace_scope is %d; use sudo%s", tid,
			scope, scope == 1 ? ", or start the program with 'sonde record -- COMMAND'" : "");
	return NULL;
}

struct error *permission_explain(pid_t tid, struct error *error)
{
	struct procfs_stat stat;
	struct error *better = NULL;
	if (error->kind != ERROR_DENIED)
		return error;
	pid_t tracer = (pid_t)procfs_status_number(tid, "TracerPid", 0);
	if (!procfs_stat(tid, &stat) || procfs_is_dead(&stat))
		better = procfs_gone(tid);
	else if (tracer > 0)
		better = held_by(tid, tracer);
	else if (permission_yama_scope() >= 3)
		better = error_new(ERROR_DENIED,
				   "cannot attach to %d: kernel.yama.ptrace_scope is 3, which forbids ptrace "
				   "until the next boot; set it lower at boot",
				   tid);
	else if (!permission_has_ptrace_capability())
		better = lacks_rights(tid);
	if (!better) {
		error_hint(error, "%s",
			   procfs_status_number(getpid(), "Seccomp", 0) > 0
				   ? "allow ptrace in Sonde's seccomp profile (in a container: --cap-add "
				     "SYS_PTRACE)"
				   : "allow ptrace in the SELinux or AppArmor policy, or use sudo");
		return error;
	}
	error_destroy(error);
	return better;
}
