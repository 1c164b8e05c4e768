#include "process/ptrace/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/quantity.h"
#include "process/inject/runtime_loader.h"
#include "process/procfs/permission.h"
#include "runtime/image.h"
#include "runtime/system.h"

static struct error *find_living_thread(pid_t tid, struct target *target)
{
	struct procfs_stat stat;
	target->tid = tid;
	target->pid = (pid_t)procfs_status_number(tid, "Tgid", 0);
	if (target->pid < 0 || !procfs_stat(tid, &stat))
		return error_new(ERROR_GONE, "process %d has exited", tid);
	if (stat.is_kernel_worker && target->pid == tid)
		return error_new(ERROR_UNSUPPORTED,
				 "%d is a thread of the kernel, which has no program to probe", tid);
	if (procfs_is_dead(&stat))
		target->tid = procfs_living_thread(tid);
	return target->tid ? NULL : error_new(ERROR_GONE, "process %d has exited", tid);
}

struct error *target_open(pid_t tid, bool will_write, struct target *target)
{
	TRY(find_living_thread(tid, target));
	if (!target->stop_timeout)
		target->stop_timeout = 10 * MILLISECOND;
	scoped_free char *path = xformat("/proc/%d/mem", target->tid);
	target->memory = open(path, (will_write ? O_RDWR : O_RDONLY) | O_CLOEXEC);
	/* Yama guards the memory of a process, and not its maps, which are enough for a look. */
	if (target->memory < 0 && (will_write || errno != EACCES))
		return errno == ENOENT || errno == ESRCH
			       ? error_new(ERROR_GONE, "process %d has exited", target->pid)
			       : permission_explain(target->tid, error_system("cannot open %s", path));
	struct error *error = maps_read(target->tid, &target->maps);
	if (error && error->kind == ERROR_NOT_FOUND)
		error->kind = ERROR_GONE;
	if (error)
		return permission_explain(target->tid, error);
	TRY(ledger_find(target));
	if (target_has_runtime(target))
		target->bootstrap_code = TARGET_RUNTIME(target, system_call);
	if (target->runtime_base &&
	    target_read(target, TARGET_DATA(target, settings.forbidden), &target->forbidden,
			sizeof(target->forbidden)) &&
	    (target->forbidden & SYSTEM_BIT(restart_syscall)))
		ptrace_session_avoid_restart_syscall();
	return NULL;
}

void target_deinit(struct target *target)
{
	tracee_release(&target->held);
	scoped_close_at(&target->memory);
	scoped_close_at(&target->writer.memory);
	maps_deinit(&target->maps);
}

bool target_read(const struct target *target, uint64_t address, void *to, size_t size)
{
	return address <= INT64_MAX && pread(target->memory, to, size, (off_t)address) == (ssize_t)size;
}

struct error *target_write(const struct target *target, uint64_t address, const void *from, size_t size)
{
	ssize_t written = pwrite(target->memory, from, size, (off_t)address);
	if (written == (ssize_t)size)
		return NULL;
	TRY(target_check_same_program(target));
	errno = written < 0 ? errno : EIO;
	return error_system("cannot write to process %d at %#" PRIx64, target->pid, address);
}

bool target_has_stack_room(struct target *target, const struct tracee *thread, size_t size)
{
	uint64_t pointer = thread_stack_pointer(&thread->registers);
	const struct mapping *stack = maps_find(&target->maps, pointer);
	if (!stack && !error_drop(maps_read(target->tid, &target->maps)))
		stack = maps_find(&target->maps, pointer);
	return stack && stack->is_writable &&
	       (pointer - stack->start >= size || !strcmp(stack->path, "[stack]"));
}

struct error *target_check_same_program(const struct target *target)
{
	/* The descriptor stands for the address space. Once that is gone, a read finds the end of the file.
	 */
	uint8_t byte;
	if (pread(target->memory, &byte, 1, 0))
		return NULL;
	return error_new(ERROR_NOT_READY, "process %d has exited or run another program meanwhile",
			 target->pid);
}
