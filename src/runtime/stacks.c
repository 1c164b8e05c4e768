/* Learns where each thread's own stack is: see stacks.h. */
#include <linux/prctl.h>

#include "runtime/runtime.h"

#define IS_AT(field, offset) \
	_Static_assert(offsetof(struct runtime_data, field) == (offset), "entry.S reads " #field)
IS_AT(settings.forbidden, DATA_FORBIDDEN);
IS_AT(settings.recording, DATA_RECORDING);
IS_AT(settings.tid_offset, DATA_TID_OFFSET);
IS_AT(settings.distrust_threads, DATA_DISTRUST);
IS_AT(lazy_mappings[LAZY_STACKS].address, DATA_MORE_STACKS);
IS_AT(spare_stacks, DATA_SPARE_STACKS);
IS_AT(threads.slots[0].checked, DATA_THREAD_SLOTS + SLOT_CHECKED);
IS_AT(threads.slots[0].stack_low, DATA_THREAD_SLOTS + SLOT_STACK_LOW);
IS_AT(threads.slots[0].stack_high, DATA_THREAD_SLOTS + SLOT_STACK_HIGH);
IS_AT(threads.slots[0].depth, DATA_THREAD_SLOTS + SLOT_DEPTH);
IS_AT(threads.stacks_taken, DATA_STACKS_TAKEN);
IS_AT(threads.without_spare, DATA_WITHOUT_SPARE);
IS_AT(identity.pid, DATA_PID);
_Static_assert(SYSTEM_BIT(rt_sigprocmask) == FORBIDS_SIGNAL_MASK && SYSTEM_BIT(futex) == FORBIDS_FUTEX << 8,
	       "entry.S tests these bits");

/* How much of a control block is searched. Each is larger than that in every version of its library. */
#define GLIBC_SEARCHED 2048
#define MUSL_SEARCHED 136
/* The control block lies at most this far below the end of its thread's mapping. */
#define CONTROL_BLOCK_DEPTH 16384

/*
 * Both C libraries put a thread's control block at the top of the mapping that holds its stack, and keep that
 * mapping's address and size in it, at a place that differs between versions. glibc goes on with the size of
 * the guard, and musl with the stack's top and size. An empty range if there is no such record.
 */
static struct stack_range recorded_stack(uint64_t thread_pointer)
{
	bool is_glibc = runtime.settings.tid_offset == MACHINE_GLIBC_TID_OFFSET;
	const uint64_t *words = at_address(uint64_t, thread_pointer);
	const uint64_t *end = words + (is_glibc ? GLIBC_SEARCHED : MUSL_SEARCHED) / sizeof(*words);
	/* The record is late in glibc's block, after values that the program itself has stored. */
	for (const uint64_t *at = end - 4; at > words; at--) {
		uint64_t start = at[0];
		uint64_t size = at[1];
		if (!start || start >= thread_pointer ||
		    start + size - thread_pointer - 1 >= CONTROL_BLOCK_DEPTH)
			continue;
		uint64_t low = is_glibc ? start + at[2] : at[2] - at[3];
		if (low >= start && low < thread_pointer)
			return (struct stack_range){ low, thread_pointer };
	}
	return (struct stack_range){ 0 };
}

struct stack_range stacks_own(uint64_t thread_pointer)
{
	struct stack_range stack = recorded_stack(thread_pointer);
	return stack.high ? stack : runtime.settings.first_stack;
}

struct stack_range stacks_alternate(void)
{
	struct {
		uint64_t start;
		uint64_t flags;
		uint64_t size;
	} alternate = { 0 };
	system_call(sigaltstack, 0, (uintptr_t)&alternate);
	return (struct stack_range){ alternate.start, alternate.start + alternate.size };
}

/* Where a smaller stack lies inside the thread's own, only what is below that is known to have room. */
static struct stack_range without_nested(struct stack_range stack)
{
	if (runtime.settings.may_nest_stacks)
		return (struct stack_range){ 0 };
	struct stack_range alternate = stacks_alternate();
	if (alternate.high > alternate.low && alternate.low >= stack.low && alternate.low < stack.high)
		stack.high = alternate.low;
	return stack;
}

/* Nothing outside a thread shows that it has forbidden itself the counter. */
static void check_clock(void)
{
	int mode = PR_TSC_ENABLE;
	if (!load(&runtime.settings.clock_forbidden))
		system_call(prctl, PR_GET_TSC, (uintptr_t)&mode);
	if (mode == PR_TSC_SIGSEGV)
		clock_forbid();
}

struct thread_slot *stacks_check_thread(void)
{
	struct thread thread = { 0 };
	if (load(&runtime.threads.stacks_taken[FIRST_SPARE_STACKS / 2]))
		lazy_table(LAZY_STACKS, (SPARE_STACKS - FIRST_SPARE_STACKS) * (size_t)SPARE_STACK_SIZE);
	if (!load(&runtime.settings.distrust_threads))
		thread_identify(&thread);
	bool is_known = thread.writer && load(&runtime.identity.pid) && load(&runtime.identity.gate) >= 0 &&
			!load(&runtime.settings.distrust_threads);
	struct thread_slot *slot = is_known ? thread_slot_take(&thread) : NULL;
	uint64_t checked = runtime.settings.recording | WRITER_TID(thread.writer);
	if (slot && load(&slot->checked) == checked)
		return slot;
	check_clock();
	if (!slot)
		return NULL;
	struct stack_range stack = without_nested(stacks_own(thread.thread_pointer));
	slot->stack_low = stack.low + STACK_MARGIN;
	slot->stack_high = stack.high;
	store(&slot->checked, checked);
	return slot;
}

bool stacks_is_spare(const void *local)
{
	const struct lazy_mapping *more = &runtime.lazy_mappings[LAZY_STACKS];
	return (uintptr_t)local - (uintptr_t)runtime.spare_stacks < sizeof(runtime.spare_stacks) ||
	       (more->address && (uintptr_t)local - more->address < more->size);
}
