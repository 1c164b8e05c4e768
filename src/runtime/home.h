/*
 * Sonde's place in a traced process, after the ledger: the runtime's code, then struct home. It is never
 * unmapped, since a thread may be inside it at any time. Only the pages that are used take memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "eval/eval.h"
#include "runtime/control.h"
#include "runtime/readable.h"

/* From the home's start. runtime.ld has the same numbers. */
#define HOME_CODE_OFFSET 0x2000
#define HOME_DATA_OFFSET 0x10000
#define HOME_PAGE 4096

/* Of the forks made since the C library's thread id was seen to be right. */
enum fork_kind {
	FORK_SETS_ID = 1,
	FORK_LEAVES_ID_STALE = 2,
};

/* Written by Sonde, but for what the runtime learns. A forked child inherits it. */
struct settings {
	uint64_t control;	      /* the address of the struct control */
	uint64_t clock_scale;	      /* trace_clock_scale() */
	uint64_t clock_gettime;	      /* in the vDSO, where events are stamped with CLOCK_MONOTONIC; else 0 */
	int64_t rseq_offset;	      /* from the thread pointer; 0 while unknown */
	uint64_t rseq_reach;	      /* an area farther from the thread pointer is one thread's alone */
	uint64_t forbidden;	      /* a bit for each enum system_call that a seccomp filter might punish */
	uint32_t tid_offset;	      /* of the C library's copy of the thread id; 0 while unknown */
	uint32_t only_pid;	      /* unless 0, no other process records anything */
	uint32_t ptracer;	      /* unless 0, the pid that each child must let attach, under Yama */
	bool can_read_thread_pointer; /* with no system call */
	bool shares_pid_namespace;    /* with Sonde */
	bool distrust_threads; /* some thread was not made by the C library, or could be without notice */
	uint8_t forks_seen;    /* enum fork_kind */
	bool clock_forbidden;  /* reading the counter would raise a signal */
};

static inline bool rseq_is_within(int64_t offset, uint64_t reach)
{
	return (offset < 0 ? -(uint64_t)offset : (uint64_t)offset) <= reach;
}

#define BORROWER_LIMIT 64
#define SCRATCH_COUNT 64
#define SCRATCH_HEADROOM 64
#define SCRATCH_SIZE (SCRATCH_HEADROOM + EVENT_SIZE_LIMIT + 64)
/* What `gate` is lowered by for each thread that runs on another's thread pointer. */
#define GATE_ONE_BORROWER ((int64_t)1 << 44)

/* What is true of this process and not of a forked child, which finds it zeroed. */
struct identity {
	/* Generated code records only while this is positive: it is then WRITER(pid, 0). */
	int64_t gate;
	uint32_t pid;			    /* 0 until the C library's thread id has been seen to be right */
	uint32_t stale_beat;		    /* one more than a heartbeat at which Sonde was found stalled */
	uint64_t borrowers[BORROWER_LIMIT]; /* the threads that wait for a vfork child */
	uint64_t request_count;
	struct meeting_details requests[MAILBOX_SLOTS];
	_Alignas(64) uint32_t scratch_taken[SCRATCH_COUNT][8];
};

enum call_phase {
	CALL_FREE,
	CALL_BUSY, /* one thread is filling or emptying it */
	CALL_OPEN,
};

#define CALL_PHASE_MASK 3U
#define CALL_SLOT_SHIFT 6
#define CALL_SLOT_BITS 18
#define CALL_SLOT_COUNT (1U << CALL_SLOT_BITS)
#define CALL_FRAME_SHIFT 4
#define CALL_STACK_SPREAD 0x4f1bbcdd

/* A call that was entered and has not been left. */
struct call {
	uint32_t state;	    /* the phase, below a count of uses */
	uint32_t displaced; /* calls that belong in this slot, but are in later ones */
	uint64_t frame;
	uint64_t return_address;
	uint64_t hook; /* the struct hook that opened it */
	uint64_t start;
	uint64_t writer;
	uint64_t jump_target; /* the function that it is on its way to by a tail call, or 0 */
	uint64_t carried;     /* its struct carried, or 0 */
};

_Static_assert(sizeof(struct call) == 1 << CALL_SLOT_SHIFT, "generated code finds a slot by a shift");

/* Frames of one stack take neighbouring slots and never collide; stacks are spread over the table. */
static inline uint32_t call_slot_of(uint64_t frame)
{
	uint32_t stack = (uint32_t)(frame >> (CALL_FRAME_SHIFT + CALL_SLOT_BITS));
	return ((uint32_t)(frame >> CALL_FRAME_SHIFT) + stack * CALL_STACK_SPREAD) % CALL_SLOT_COUNT;
}

#define CARRIED_CLASSES 3
#define CARRIED_CLASS_SIZE (8 << 20)

struct home {
	_Alignas(HOME_PAGE) struct settings settings;
	_Alignas(HOME_PAGE) struct readable readable;
	_Alignas(HOME_PAGE) uint8_t scratch[SCRATCH_COUNT][SCRATCH_SIZE];
	/* From here on, a fork wipes it. */
	_Alignas(HOME_PAGE) struct identity identity;
	_Alignas(HOME_PAGE) struct readable_pages pages;
	/* From here on, Sonde wipes it when a recording starts and ends. */
	_Alignas(HOME_PAGE) struct call calls[CALL_SLOT_COUNT];
	uint8_t carried[CARRIED_CLASSES][CARRIED_CLASS_SIZE];
	uint64_t readable_table[READABLE_ENTRIES];
};
