/*
 * Gives each thread a slot, which has the bounds of its stack and the address that it is reading directly. A
 * call that unmaps memory waits for such readers. rseq alone cannot protect one that sleeps in a page fault:
 * when it wakes, the kernel looks the mapping up again, and raises a signal if that has gone.
 */
#include <linux/futex.h>
#include <linux/time_types.h>

#include "runtime/runtime.h"

#define CHOICES 4 /* generated code knows only the first */
#define NAP_NS 50000
/* About ten seconds. Only a thread that a debugger holds, while others run, should take that long. */
#define NAPS_FOR_A_READER 100000

/* Odd, so that the other choices of one thread are not the first choices of those that started with it. */
#define CHOICE_STRIDE (THREAD_SLOTS / CHOICES + 1)

static struct thread_slot *choice_of(uint32_t tid, unsigned choice)
{
	return &runtime.threads.slots[(tid + choice * CHOICE_STRIDE) % THREAD_SLOTS];
}

/* The kernel zeroes a thread's id as it ends, and the C library gives its control block to the next. */
static bool owner_lives(const struct thread *asker, const struct thread_slot *slot, uint64_t owner)
{
	uint32_t tid = 0;
	enum value_status status = read_safely(WRITER_TID(asker->writer), owner + runtime.settings.tid_offset,
					       &tid, sizeof(tid));
	for (unsigned choice = 0; (int32_t)tid > 0 && choice < CHOICES; choice++) {
		if (choice_of(tid, choice) == slot)
			return true;
	}
	return status == VALUE_FORBIDDEN;
}

struct thread_slot *thread_slot_take(const struct thread *thread)
{
	for (unsigned choice = 0; choice < CHOICES; choice++) {
		if (load(&choice_of(WRITER_TID(thread->writer), choice)->owner) == thread->thread_pointer)
			return choice_of(WRITER_TID(thread->writer), choice);
	}
	for (unsigned choice = 0; choice < CHOICES; choice++) {
		struct thread_slot *slot = choice_of(WRITER_TID(thread->writer), choice);
		size_t index = (size_t)(slot - runtime.threads.slots);
		uint64_t owner = load(&slot->owner);
		__atomic_fetch_or(&runtime.threads.in_use[index / 64], (uint64_t)1 << index % 64,
				  __ATOMIC_SEQ_CST);
		if ((!owner || !owner_lives(thread, slot, owner)) &&
		    swap_if(&slot->owner, owner, thread->thread_pointer))
			return slot;
	}
	return NULL;
}

void reading_nap(void)
{
	uint32_t never_woken = 0;
	struct __kernel_timespec span = { 0, NAP_NS };
	system_call(futex, (uintptr_t)&never_woken, FUTEX_WAIT_PRIVATE, 0, (uintptr_t)&span);
}

static bool names(const uint64_t *place, struct pages pages)
{
	uint64_t address = load(place);
	return address && pages_overlap(pages, pages_of(address, 1));
}

/* The kernel zeroes `rseq_cs` when it aborts a section, so a thread that a handler has left is not awaited.
 */
static bool is_reading(const struct thread_slot *slot, struct pages pages)
{
	bool in_stub = names(&slot->address, pages);
	bool in_runtime = names(&slot->runtime_address, pages);
	uint64_t place =
		load(&slot->owner) + (uint64_t)runtime.settings.rseq_offset + offsetof(struct rseq, rseq_cs);
	uint64_t section = 0;
	struct thread thread;
	if (!in_stub && !in_runtime)
		return false;
	thread_identify(&thread);
	read_safely(WRITER_TID(thread.writer), place, &section, sizeof(section));
	return (in_stub && section == load(&slot->section)) ||
	       (in_runtime && section == (uintptr_t)commit_section);
}

void reading_await(struct pages pages)
{
	unsigned naps = 0;
	for (size_t word = 0; word < THREAD_SLOTS / 64; word++) {
		for (uint64_t bits = load(&runtime.threads.in_use[word]); bits; bits &= bits - 1) {
			const struct thread_slot *slot =
				&runtime.threads.slots[word * 64 + (size_t)__builtin_ctzll(bits)];
			for (; naps < NAPS_FOR_A_READER && is_reading(slot, pages); naps++)
				reading_nap();
		}
	}
}
