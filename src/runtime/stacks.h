/*
 * Which stack the runtime runs on. It needs some kilobytes, and a coroutine or a signal handler may have only
 * a few hundred bytes to spare.
 *
 * A thread stays where it is if that is its own stack, with STACK_MARGIN bytes left. Its struct thread_slot
 * has the bounds. Anywhere else it blocks its signals and moves to one of the *spare stacks*, which costs two
 * system calls.
 *
 * No handler may run on a spare stack. It could need any amount of room. A conservative collector would scan
 * from there up to the thread's own stack. The kernel would take a thread that came from its sigaltstack to
 * have left it, and put the next signal's frame over those still in use. With signals blocked there is also
 * no nested hit, siglongjmp() or cancellation, so a spare stack always comes back. Only SIGTRAP and SIGSYS
 * stay open. The kernel drops their handlers if they are blocked when a thread is single-stepped, or when a
 * seccomp filter traps a call that the runtime makes for the program.
 */
#pragma once

#define STACK_MARGIN 6144 /* a backtrace at the exit of a call takes nearly 4 KB */
#define SPARE_STACK_SIZE 16384
#define SPARE_STACKS 128
#define FIRST_SPARE_STACKS 16 /* the rest are a lazy mapping */

#define THREAD_SLOTS 4096
#define THREAD_SLOT_SHIFT 6

/* What the machine's entry.S reads, as offsets in struct runtime_data. stacks.c checks them. */
#define DATA_FORBIDDEN 40
#define DATA_RECORDING 48
#define DATA_TID_OFFSET 56
#define DATA_DISTRUST 70
#define DATA_MORE_STACKS 0x1000
#define DATA_SPARE_STACKS 0x1b000
#define DATA_THREAD_SLOTS (DATA_SPARE_STACKS + FIRST_SPARE_STACKS * SPARE_STACK_SIZE)
#define DATA_STACKS_TAKEN (DATA_THREAD_SLOTS + (THREAD_SLOTS << THREAD_SLOT_SHIFT))
#define DATA_WITHOUT_SPARE (DATA_STACKS_TAKEN + 4 * SPARE_STACKS)
#define DATA_PID (DATA_STACKS_TAKEN + 0x1008)
/* In a struct thread_slot. */
#define SLOT_CHECKED 32
#define SLOT_STACK_LOW 40
#define SLOT_STACK_HIGH 48
#define SLOT_DEPTH 56
/* In the first byte of `forbidden`, and in the second. */
#define FORBIDS_SIGNAL_MASK 0x08
#define FORBIDS_FUTEX 0x01

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stdint.h>

/* One thread's slot. Its first choice is its id modulo THREAD_SLOTS; assembly code tries no other. */
struct thread_slot {
	_Alignas(1 << THREAD_SLOT_SHIFT) uint64_t owner; /* a thread pointer, or 0 */
	uint64_t section;				 /* the struct rseq_cs of generated code, */
	uint64_t address;				 /* and what that is reading, or 0: see readable.h */
	uint64_t runtime_address;			 /* the same for the runtime */
	uint64_t checked;   /* settings.recording with the thread's id, once the next two are set */
	uint64_t stack_low; /* the stack pointers at which the runtime may stay */
	uint64_t stack_high;
	uint32_t depth; /* how many of its hits are in the runtime, on its own stack */
};

/* `slot` may be NULL. */
static inline bool is_in_stack_of(const struct thread_slot *slot, uint64_t address)
{
	return slot && address >= slot->stack_low && address < slot->stack_high;
}

/* Between them, `depth`, `stacks_taken` and `without_spare` count every thread that is in the runtime. */
struct threads {
	struct thread_slot slots[THREAD_SLOTS];
	uint32_t stacks_taken[SPARE_STACKS];
	uint32_t without_spare;		    /* threads that had to do without a spare stack */
	uint64_t in_use[THREAD_SLOTS / 64]; /* a bit for each slot that has had an owner */
};

#endif
