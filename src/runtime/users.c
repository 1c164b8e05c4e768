/*
 * A process that drops its rights must not keep the buffers of its former user, which hold the values of that
 * user's other processes. So the runtime makes the call itself, and Sonde exchanges the buffers before the
 * program goes on. If Sonde is stopped or dead, or fails, the runtime covers them with empty memory. Hits are
 * then counted in the mailbox, as lost, until Sonde brings others.
 */
#include "runtime/users.h"

#include <linux/mman.h>

#include "runtime/runtime.h"

/* What a user namespace shows, as a rule, for any user that it has no number for. */
#define OVERFLOW_USER 65534
#define UNKNOWN_USER UINT32_MAX

static uint32_t own_user(void)
{
	uint32_t ids[3] = { 0 };
	if (system_call(getresuid, (uintptr_t)&ids[0], (uintptr_t)&ids[1], (uintptr_t)&ids[2]))
		return UNKNOWN_USER;
	return user_of_ids(ids[0], ids[1], ids[2]);
}

static void cover(uint64_t address, uint64_t size)
{
	runtime_mmap(address, size, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1);
}

static void cover_buffers(void)
{
	add(&runtime.settings.users.covers_begun, 1);
	for (const struct shared_range *range = ledger.ranges; range < ledger.ranges + ledger.range_count;
	     range++) {
		if (range->inode && range->address != runtime.settings.control)
			cover(range->address, range->size);
	}
	for (const struct lazy_mapping *lane = runtime.lazy_mappings + LAZY_LANES;
	     lane < runtime.lazy_mappings + LAZY_LIMIT; lane++) {
		if (load(&lane->address))
			cover(lane->address, lane->size);
	}
	add(&runtime.settings.users.covers_ended, 1);
}

static void change_buffers(void)
{
	struct user_changes *users = &runtime.settings.users;
	uint32_t change = add(&users->made, 1) + 1;
	request_send(REQUEST_USER, 0, 0);
	if ((int32_t)(load(&users->served) - change) < 0)
		cover_buffers();
}

/* True in a vfork child. It has all its parent's memory anyway, and the parent still needs the buffers. */
static bool runs_in_parents_memory(void)
{
	struct thread thread;
	thread_identify(&thread);
	uint32_t owner = load(&runtime.identity.memory_owner);
	return owner && owner != thread.own_pid;
}

/* The user that root would become by the call, if that sets all three ids to one user; else 0. */
static uint32_t user_named_by(uint32_t number, const uint64_t arguments[6])
{
	uint32_t user = (uint32_t)arguments[0];
	size_t count = number == __NR_setresuid ? 3 : number == __NR_setreuid ? 2 : 1;
	for (size_t i = 1; i < count; i++) {
		if ((uint32_t)arguments[i] != user)
			return 0;
	}
	return user == UINT32_MAX ? 0 : user;
}

/* A filter may answer with SIGSYS, which the program must get once, and not on a spare stack. */
static bool may_be_punished(uint32_t number)
{
	if (number == __NR_setuid)
		return is_forbidden(setuid);
	return number == __NR_setreuid ? is_forbidden(setreuid) : is_forbidden(setresuid);
}

bool users_change(uint32_t number, const uint64_t arguments[6])
{
	struct user_changes *users = &runtime.settings.users;
	uint32_t before = own_user();
	/* setuid(0) changes no buffers, and would set more ids if the program had to repeat it. */
	bool regains_root =
		number == __NR_setuid && !(uint32_t)arguments[0] && (!before || before == UNKNOWN_USER);
	if (regains_root || may_be_punished(number) || runs_in_parents_memory())
		return false;
	/* A Sonde that cannot attach after the call brings the buffers before it. */
	uint32_t intended = !before && runtime.settings.is_locked_out_by_user_change
				    ? user_named_by(number, arguments)
				    : 0;
	if (intended && load(&users->granted) != intended) {
		store(&users->intended, intended);
		request_send(REQUEST_USER, 0, 0);
	}
	bool has_failed = machine_system_call(number, arguments);
	uint32_t after = has_failed ? before : own_user();
	if (intended && has_failed)
		store(&users->intended, 0);
	if (intended ? load(&users->granted) != after
		     : !has_failed && (before == OVERFLOW_USER || before == UNKNOWN_USER || after != before))
		change_buffers();
	return !has_failed;
}

void users_after_fork(void)
{
	if (load(&runtime.settings.users.are_mixed))
		change_buffers();
}
