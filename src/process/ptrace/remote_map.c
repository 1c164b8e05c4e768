#include "process/ptrace/remote_map.h"

#include <elf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "runtime/unlocked.h"

#define DISTANCE ((uint64_t)8 << 30)

/* Nothing shows MCL_FUTURE from outside, but MADV_DONTNEED fails on a new page if that is locked. */
struct error *remote_learn_locking(struct target *target)
{
	int64_t page;
	int64_t result = 0;
	/* `keeps_held` means that the process is at an exec, which ends all memory locks. */
	if (target->knows_locking || target->keeps_held || (target->forbidden & UNLOCKED_SYSTEM_CALLS))
		return NULL;
	TRY(REMOTE_SYSCALL(target, &page, mmap, 0, machine_page_size(), PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX));
	target->knows_locking = true;
	if (page < 0)
		return NULL;
	TRY(REMOTE_SYSCALL(target, &result, madvise, (uint64_t)page, machine_page_size(), MADV_DONTNEED));
	target->locks_future = result == -EINVAL;
	return REMOTE_SYSCALL(target, &result, munmap, (uint64_t)page, machine_page_size());
}

struct remote_caller {
	struct target *target;
	struct error *error;
};

static int64_t make_remote_call(void *context, enum system_call call, const uint64_t arguments[6])
{
	struct remote_caller *remote_caller = context;
	int64_t result = -ESRCH;
	if (!remote_caller->error)
		remote_caller->error = remote_system_call(remote_caller->target, system_call_number(call),
							  arguments, &result);
	return result;
}

struct error *remote_try_map(struct target *target, uint64_t address, uint64_t size, int protection,
			     int flags, int64_t *result)
{
	const uint64_t arguments[6] = { address, size, (uint64_t)protection, (uint64_t)flags, UINT64_MAX };
	struct remote_caller remote_caller = { target, remote_learn_locking(target) };
	*result = target->locks_future ? map_unlocked(make_remote_call, &remote_caller, arguments)
				       : make_remote_call(&remote_caller, SYSTEM_mmap, arguments);
	return remote_caller.error;
}

struct error *remote_map(struct target *target, uint64_t *address, uint64_t size, int protection, int flags)
{
	int64_t result;
	TRY(remote_try_map(target, *address, size, protection, flags, &result));
	*address = (uint64_t)result;
	if (result >= 0)
		return NULL;
	errno = (int)-result;
	return error_hint(error_system("process %d cannot map memory for Sonde", target->pid), "%s",
			  result == -EPERM || result == -ENOSYS
				  ? "its seccomp filter or security policy forbids that"
			  : protection & PROT_EXEC ? "its security policy forbids new code"
						   : "raise its limits on address space and locked memory");
}

uint64_t remote_distant_address(const struct target *target, uint64_t size)
{
	const struct ledger *ledger = &target->ledger;
	uint64_t above = target->runtime_base ? target->runtime_base - LEDGER_DISTANCE : 0;
	for (uint32_t i = 0; i < ledger->range_count; i++)
		above = MIN(above, ledger->ranges[i].address);
	if (!above)
		above = procfs_auxiliary(target->tid, AT_SYSINFO_EHDR) - DISTANCE;
	uint64_t page = machine_page_size();
	return above < INT64_MAX && above > size + page ? ALIGN_DOWN(above - size - page, page) : 0;
}
