#include "process/ptrace/target.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/map.h"
#include "base/quantity.h"
#include "process/procfs/permission.h"
#include "runtime/system.h"

static struct error *find_living_thread(pid_t tid, struct target *target)
{
	struct procfs_stat stat;
	target->tid = tid;
	target->pid = (pid_t)procfs_status_number(tid, "Tgid", 0);
	if (target->pid < 0 || !procfs_stat(tid, &stat))
		return procfs_gone(tid);
	if (stat.is_kernel_worker && target->pid == tid)
		return error_new(ERROR_UNSUPPORTED,
				 "%d is a thread of the kernel, which has no program to probe", tid);
	if (procfs_is_dead(&stat))
		target->tid = procfs_living_thread(tid);
	return target->tid ? NULL : procfs_gone(tid);
}

uint64_t runtime_hash(void)
{
	static uint64_t hash;
	if (!hash)
		hash = hash_bytes(sizeof(struct runtime_data), runtime_image, runtime_image_size());
	return hash;
}

bool target_has_runtime(const struct target *target)
{
	return target->runtime_base && target->ledger.runtime_hash == runtime_hash();
}

static uint64_t address_of(uint64_t runtime_base, uint32_t version)
{
	return version == 1 ? runtime_base : runtime_base - LEDGER_DISTANCE;
}

static bool read_marked(struct target *target, uint64_t address, size_t size)
{
	return target_read(target, address, &target->ledger, size) &&
	       !memcmp(target->ledger.magic, LEDGER_MAGIC, sizeof(target->ledger.magic));
}

struct error *target_find_ledger(struct target *target)
{
	struct ledger *ledger = &target->ledger;
	vec_for_each(mapping, &target->maps.list) {
		if (!mapping->is_executable || mapping->is_writable || mapping->inode ||
		    mapping->end - mapping->start < SMALLEST_RUNTIME_DATA_OFFSET ||
		    !read_marked(target, mapping->start, LEDGER_HEADING_SIZE))
			continue;
		if (ledger->version > LEDGER_VERSION)
			return error_new(ERROR_UNSUPPORTED,
					 "process %d was traced by a newer Sonde; use that one, or restart "
					 "the process",
					 target->pid);
		if (!read_marked(target, address_of(mapping->start, ledger->version), sizeof(*ledger)) ||
		    ledger->is_retired)
			continue;
		if (ledger->range_count > LEDGER_RANGES || ledger->arena_count > LEDGER_ARENAS)
			return error_new(ERROR_DAMAGED,
					 "Sonde's record in process %d is damaged; restart the process",
					 target->pid);
		target->runtime_base = mapping->start;
		target->runtime_size = mapping->end - mapping->start;
		if (target_has_runtime(target))
			target->bootstrap_code = TARGET_RUNTIME(target, system_call);
		return NULL;
	}
	target->runtime_base = 0;
	*ledger = (struct ledger){ .magic = LEDGER_MAGIC, .version = LEDGER_VERSION };
	return NULL;
}

uint64_t ledger_address(const struct target *target)
{
	return address_of(target->runtime_base, target->ledger.version);
}

struct error *target_open(pid_t tid, bool will_write, struct target *target)
{
	TRY(find_living_thread(tid, target));
	if (!target->stop_timeout)
		target->stop_timeout = 10 * MILLISECOND;
	scoped_free char *path = xformat("/proc/%d/mem", target->tid);
	target->memory = open(path, (will_write ? O_RDWR : O_RDONLY) | O_CLOEXEC);
	/* Yama guards the memory of a process, and not its maps, which are enough to inspect it. */
	if (target->memory < 0 && (will_write || errno != EACCES))
		return errno == ENOENT || errno == ESRCH
			       ? procfs_gone(target->pid)
			       : permission_explain(target->tid, error_system("cannot open %s", path));
	struct error *error = maps_read(target->tid, &target->maps);
	if (error && error->kind == ERROR_NOT_FOUND)
		error->kind = ERROR_GONE;
	if (error)
		return permission_explain(target->tid, error);
	TRY(target_find_ledger(target));
	if (target->runtime_base && TARGET_GET(target, settings.forbidden, &target->forbidden) &&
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

const struct mapping *target_find_mapping(struct target *target, uint64_t address)
{
	const struct mapping *known = maps_find(&target->maps, address);
	return known || error_drop(maps_read(target->tid, &target->maps)) ? known
									  : maps_find(&target->maps, address);
}

bool target_has_stack_room(struct target *target, const struct tracee *thread, size_t size)
{
	uint64_t pointer = thread_stack_pointer(&thread->registers);
	const struct mapping *stack = target_find_mapping(target, pointer);
	return stack && stack->is_writable &&
	       (pointer - stack->start >= size || !strcmp(stack->path, "[stack]"));
}

struct error *target_check_same_program(const struct target *target)
{
	/* The descriptor refers to one address space. Once that is gone, a read gives end of file. */
	uint8_t byte;
	if (pread(target->memory, &byte, 1, 0))
		return NULL;
	return error_new(ERROR_NOT_READY, "process %d has exited or run another program meanwhile",
			 target->pid);
}
