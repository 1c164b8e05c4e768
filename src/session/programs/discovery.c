/* Finds the registries of programs, and notices when they end. */
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/quantity.h"
#include "session/programs/state.h"

void program_destroy(struct linked_program *program)
{
	registry_file_deinit(&program->file);
	free(program);
}
DEFINE_SCOPED(struct linked_program, program_destroy)

/* Returns the pid of the process that the file claims to belong to, as Sonde sees it; or 0. */
static pid_t claimed_pid(const struct registry_header *header)
{
	if (!header->pid_namespace || header->pid_namespace == procfs_namespace(getpid(), "pid"))
		return header->pid <= INT32_MAX ? (pid_t)header->pid : 0;
	scoped_vec pid_list pids = { 0 };
	procfs_processes(&pids);
	vec_for_each(pid, &pids) {
		if (procfs_namespace(*pid, "pid") == header->pid_namespace &&
		    procfs_status_number(*pid, "NStgid", -1) == header->pid)
			return *pid;
	}
	return 0;
}

bool programs_is_known(const struct programs *programs, pid_t pid)
{
	vec_for_each(program, &programs->known) {
		if ((*program)->pid == pid)
			return true;
	}
	return false;
}

static bool is_in_reach(const struct programs *programs, pid_t pid)
{
	return programs->reaches_all || process_set_has(programs->targets, pid);
}

static bool has_room(struct quota *quota, uid_t user)
{
	if (!quota || quota->programs < QUOTA_PROGRAMS)
		return true;
	scoped_free char *message = xformat(
		"user %u runs over %d programs with tracepoints; the others are not recorded until some end",
		user, QUOTA_PROGRAMS);
	quota_complain(quota, message);
	return false;
}

static struct linked_program *open_program(struct programs *programs, uid_t user, const char *name, pid_t pid)
{
	scoped_close int folder = registry_folder_open(user, false);
	if (folder < 0)
		return NULL;
	struct quota *quota = quota_of(&programs->quotas, user);
	if (!has_room(quota, user))
		return NULL;
	scoped(program_destroy_at) struct linked_program *program = xalloc(1, sizeof(*program));
	scoped_error struct error *error = registry_file_open(folder, name, user, quota, &program->file);
	if (error && error->kind == ERROR_UNSUPPORTED && pid && is_in_reach(programs, pid))
		quota_complain(quota, error->message);
	if (error || !registry_file_is_alive(&program->file))
		return NULL;
	program->was_running = !pid;
	program->pid = pid ? pid : claimed_pid(&program->file.first);
	if (!program->pid || (quota && !user_owns_process(user, program->pid)) ||
	    !is_in_reach(programs, program->pid) || !procfs_stat(program->pid, &program->stat))
		return NULL;
	program->attributes = (struct attributes){ .pid = program->pid, .tid = program->pid };
	program->file.pid = program->pid;
	program->applied_revision = SIZE_MAX;
	slots_clear_up(&program->file);
	vec_push(&programs->known, program);
	return take(program);
}

struct linked_program *programs_open(struct programs *programs, uid_t user, const char *name, pid_t pid_or_0)
{
	if (!starts_with(name, REGISTRY_PROGRAM_PREFIX) || strchr(name, '/'))
		return NULL;
	/* It may have become another user since it made its file. */
	vec_for_each(known, &programs->known) {
		struct linked_program *program = *known;
		if (!strcmp(program->file.name, name) &&
		    (program->file.owner == user || program->pid == pid_or_0) &&
		    registry_file_is_alive(&program->file))
			return program;
	}
	return open_program(programs, user, name, pid_or_0);
}

DEFINE_SCOPED(DIR, closedir)

static bool is_younger(int folder, const char *name, uint64_t age)
{
	struct stat status;
	struct timespec now;
	if (!age || fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) ||
	    clock_gettime(CLOCK_REALTIME, &now))
		return false;
	return (uint64_t)(now.tv_sec - status.st_ctim.tv_sec) * SECOND +
		       (uint64_t)(now.tv_nsec - status.st_ctim.tv_nsec) <
	       age;
}

static void scan_folder(struct programs *programs, uid_t user, uint64_t age)
{
	scoped_close int descriptor = registry_folder_open(user, false);
	scoped(closedir_at) DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
	if (!folder)
		return;
	take_descriptor(&descriptor);
	size_t left = user == geteuid() ? SIZE_MAX : QUOTA_SCANNED;
	for (const struct dirent *entry; left-- && (entry = readdir(folder));) {
		struct linked_program *program = is_younger(dirfd(folder), entry->d_name, age)
							 ? NULL
							 : programs_open(programs, user, entry->d_name, 0);
		if (program)
			program_apply_if_changed(programs, program);
	}
}

void programs_scan(struct programs *programs, uint64_t age)
{
	programs_sweep(programs);
	scan_folder(programs, geteuid(), age);
	scoped(closedir_at) DIR *parent = geteuid() ? NULL : opendir(REGISTRY_PARENT);
	for (const struct dirent *entry; parent && (entry = readdir(parent));) {
		char path[REGISTRY_FOLDER_SIZE];
		const char *dash = strchr(entry->d_name, '-');
		uid_t user = dash ? (uid_t)strtoul(dash + 1, NULL, 10) : 0;
		registry_folder(path, user);
		if (!user || user == EVERY_USER || strcmp(path_base_name(path), entry->d_name) != 0)
			continue;
		/* Root's daemon may own the socket for all users, so this listens in each user's folder. */
		if (!programs->reaches_all)
			error_drop(listeners_ensure(&programs->listeners, user));
		scan_folder(programs, user, age);
	}
}

/* Returns true, having destroyed the program, if its process has ended. */
static bool drop_if_ended(struct linked_program *program)
{
	if (registry_file_is_alive(&program->file))
		return false;
	for_each_open_slot(slot, program) {
		struct recorder *recorder = slot->recorder;
		slot_hand_over(slot);
		user_recorder_trim_exited(recorder);
	}
	program_destroy(program);
	return true;
}

void programs_sweep(struct programs *programs)
{
	vec_remove_if(program, &programs->known, drop_if_ended(*program));
}
