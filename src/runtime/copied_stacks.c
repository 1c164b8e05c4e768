/*
 * Some coroutines, such as Python's greenlets, take turns on one stack: a switch copies the frames of one
 * away, and those of another back. Several calls can then be open in one frame, and return in any order.
 *
 * They are told apart by their struct caller. Calls that are equal in that too are *twins*, and nothing shows
 * which of them an exit ends. So this file counts the calls that are under way for each frame and caller,
 * recorded or not, and a call that has a twin is given up as unpaired. Calls that share a count by chance are
 * only given up needlessly.
 *
 * All this is done only in a process that is known to copy stacks. In any other, a call whose frame is used
 * again was unwound, and code that does not keep the callee-saved registers can still be timed. It becomes
 * known when Sonde finds such a library (process/inject/stack_use.c), when a frame is used again in a process
 * that has no means to unwind, when a call that was taken for unwound returns, or when a program that makes
 * coroutines returns with other registers than the open call's.
 */
#include "runtime/runtime.h"

static uint64_t hash_of(uint64_t frame, struct caller caller)
{
	uint64_t hash = frame * COUNT_UNIT + ((uint64_t)caller.registers << 32 | caller.return_address);
	return (hash ^ hash >> 32) * COUNT_UNIT;
}

static uint32_t *count_of(uint64_t frame, struct caller caller)
{
	return &runtime.calls_under_way[hash_of(frame, caller) >> (64 - UNDER_WAY_BITS)];
}

/* The count for calls whose registers are unknown, which takes in all that have the return address. */
static uint32_t *wider_count_of(uint64_t frame, struct caller caller)
{
	return count_of(frame, (struct caller){ .return_address = caller.return_address });
}

static uint64_t *unwound_slot(uint64_t hash)
{
	return &runtime.unwound_calls[hash >> (64 - UNWOUND_BITS)];
}

bool copied_stacks_suspect(void)
{
	if (load(&runtime.settings.cannot_unwind) && !load(&runtime.settings.has_loaded_unseen))
		store(&runtime.settings.copies_stacks, true);
	return stacks_are_copied();
}

void copied_stacks_note_unwound(uint64_t frame, struct caller caller)
{
	uint64_t hash = hash_of(frame, caller);
	store(unwound_slot(hash), hash);
}

void copied_stacks_note_stray_exit(const struct call *open, struct caller caller)
{
	uint64_t hash = hash_of(open->frame, caller);
	/* The call that ends may have left no trace: it began before the recording, or was filtered out. */
	if (load(unwound_slot(hash)) == hash ||
	    (runtime.settings.may_nest_stacks && open->caller.return_address == caller.return_address))
		store(&runtime.settings.copies_stacks, true);
}

void copied_stacks_note_suspended(uint64_t frame, struct caller caller)
{
	swap_if(count_of(frame, caller), 0, 1);
	swap_if(wider_count_of(frame, caller), 0, 1);
}

void copied_stacks_enter(uint64_t frame, struct caller caller)
{
	add(count_of(frame, caller), 1);
	if (caller.registers)
		add(wider_count_of(frame, caller), 1);
}

/* A call that began before the counting did was never added. */
static void lower(uint32_t *count)
{
	for (uint32_t seen; (seen = load(count)) && !swap_if(count, seen, seen - 1);)
		continue;
}

void copied_stacks_leave(uint64_t frame, struct caller caller)
{
	lower(count_of(frame, caller));
	if (caller.registers)
		lower(wider_count_of(frame, caller));
}

bool copied_stacks_has_twin(uint64_t frame, struct caller caller)
{
	return load(count_of(frame, caller)) > 1;
}
