/*
 * The runtime's variables. In a traced process the ledger comes first, then the runtime's code, and then
 * struct runtime_data. None of it is ever unmapped, since a thread may be inside at any time. It counts
 * against the program's limits on address space and locked memory, so it is small: see lazy_mappings.c.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "eval/eval.h"
#include "runtime/control.h"
#include "runtime/nests.h"
#include "runtime/readable.h"
#include "runtime/receivers.h"
#include "runtime/stacks.h"
#include "runtime/tail_targets.h"
#include "runtime/users.h"
#include "runtime/walk_tables.h"

/* Offsets from the runtime's base address. runtime.ld has the same numbers. */
#define RUNTIME_CODE_OFFSET 0x2000
#define RUNTIME_DATA_OFFSET 0x18000
#define SMALLEST_RUNTIME_DATA_OFFSET 0x10000 /* in any version */

/* The kinds of fork that were made since the C library's copy of the thread id was seen to be right. */
enum fork_kind {
	FORK_SETS_ID = 1,
	FORK_LEAVES_ID_STALE = 2,
};

struct stack_range {
	uint64_t low;
	uint64_t high;
};

/* Sonde writes these, except for a few that the runtime learns. A forked child inherits them. */
struct settings {
	uint64_t control;	      /* the address of the struct control */
	uint64_t clock_scale;	      /* trace_clock_scale() */
	uint64_t clock_gettime;	      /* in the vDSO, where events are stamped with CLOCK_MONOTONIC; else 0 */
	int64_t rseq_offset;	      /* from the thread pointer; 0 while unknown */
	uint64_t rseq_max_distance;   /* an area farther from the thread pointer is one thread's alone */
	uint64_t forbidden;	      /* a bit for each enum system_call that a seccomp filter might punish */
	uint64_t recording;	      /* an id of this recording, with room for a thread id in its low bits */
	uint32_t tid_offset;	      /* of the C library's copy of the thread id; 0 while unknown */
	uint32_t only_pid;	      /* unless 0, no other process records anything */
	uint32_t ptracer;	      /* unless 0, the pid that each child must let attach, under Yama */
	bool can_read_thread_pointer; /* with no system call */
	bool shares_pid_namespace;    /* with Sonde */
	bool distrust_threads; /* some thread was not made by the C library, or could be without notice */
	uint8_t forks_seen;    /* enum fork_kind */
	bool clock_forbidden;  /* reading the counter would raise a signal */
	bool is_locked_out_by_user_change; /* Sonde lacks CAP_SYS_PTRACE, like root in most containers */
	bool locks_future;		   /* mlockall(MCL_FUTURE) may be in force */
	bool wants_shadow_stack;	   /* a thread waits for the probes to come out, to switch one on */
	bool has_loaded_unseen; /* the loader has gone on without Sonde, since the patches last changed */
	uint64_t patched_text;	/* the address of the struct patched_text, or 0 */
	struct user_changes users;
	bool may_nest_stacks;		/* a coroutine's stack may be a local array, inside a thread's own */
	struct stack_range first_stack; /* as far as the first thread's may grow */
	bool cannot_unwind;		/* no object has a use for longjmp() or for an unwinder */
	bool copies_stacks;		/* coroutines take turns on one stack: see copied_stacks.c */
	uint64_t tail_targets;		/* the address of the struct tail_targets, or 0 */
	struct walk_state walks;
	struct tail_questions tail_questions;
};

static inline bool rseq_is_within(int64_t offset, uint64_t reach)
{
	return (offset < 0 ? -(uint64_t)offset : (uint64_t)offset) <= reach;
}

#define VFORK_PARENT_LIMIT 64
#define SCRATCH_COUNT 64
#define SCRATCH_HEADROOM 64
#define SCRATCH_TAILROOM 64
#define SCRATCH_SMALL 1536
#define SCRATCH_LARGE (SCRATCH_HEADROOM + EVENT_SIZE_LIMIT + SCRATCH_TAILROOM)
/* `gate` is lowered by this for each vfork child that runs on its parent's thread pointer. */
#define GATE_CLOSED_ONCE ((int64_t)1 << 44)

#define OUTER_ID_COUNT 512

/* For outer_ids.c. */
struct nesting {
	uint32_t is_nested;   /* its ids are to be looked up; this is set before the gate opens */
	uint32_t sharing_pid; /* the pid, if only its children may be in another namespace than Sonde */
	uint32_t vain_beat; /* one more than the heartbeat at which a running Sonde last failed to tell ids */
	uint64_t serial;    /* the WRITER_SERIAL() of all its threads; it changes when one begins */
};

/* What is true of this process and not of a forked child, which finds it zeroed. */
struct identity {
	/* Generated code records only while this is positive: it is then WRITER(outer pid, 0). */
	int64_t gate;
	uint32_t pid;	     /* 0 until the C library's thread id has been seen to be right */
	uint32_t stale_beat; /* one more than a heartbeat at which Sonde was found stalled */
	uint64_t vfork_parents[VFORK_PARENT_LIMIT]; /* the threads that wait for a vfork child */
	uint32_t memory_owner;			    /* the pid, once some child has shared this memory */
	struct nesting nesting;
	struct receiver_locks receiver_locks;
	uint64_t request_count;
	struct request_details requests[MAILBOX_SLOTS];
	_Alignas(64) uint32_t scratch_taken[SCRATCH_COUNT][8];
};

enum call_phase {
	CALL_FREE,
	CALL_BUSY, /* one thread is filling or emptying it */
	CALL_OPEN,
};

#define CALL_PHASE_MASK 3U
#define CALL_SLOT_SHIFT 6
#define CALL_SLOT_BITS 13
#define CALL_SLOT_COUNT (1U << CALL_SLOT_BITS)
#define MORE_CALL_SLOT_BITS 18 /* in LAZY_CALLS */
#define CALL_FRAME_SHIFT 4
#define CALL_STACK_SPREAD 0x4f1bbcdd

#define UNDER_WAY_BITS 13
#define UNWOUND_BITS 9

/* What is the same at a call's entry and at its exit, and tells it from other calls in its frame. */
struct caller {
	uint32_t return_address; /* its low half */
	uint32_t registers;	 /* caller_registers(), or 0 if they are unknown */
};

/* A checksum of the callee-saved registers, which takes generated code one instruction for each. */
static inline uint32_t caller_registers(const uint64_t *registers)
{
	static const uint8_t numbers[] = { MACHINE_CALLEE_SAVED };
	uint32_t sum = 0;
	for (size_t i = 1; i < sizeof(numbers); i++)
		sum = sum * 2 + (uint32_t)registers[numbers[i]];
	return sum + (uint32_t)registers[numbers[0]];
}

/* A call that was entered and has not been left. */
struct call {
	uint32_t state;	    /* the phase, below a count of uses */
	uint32_t displaced; /* calls that belong in this slot, but are in later ones */
	uint64_t frame;
	struct caller caller;
	uint64_t hook; /* the struct hook that opened it */
	uint64_t start;
	uint64_t writer;
	uint64_t jump_target; /* the function that a tail call is taking it to, or else its residence (hook.h)
			       */
	uint64_t carried;     /* its struct carried, or 0 */
};

_Static_assert(sizeof(struct call) == 1 << CALL_SLOT_SHIFT, "generated code finds a slot by a shift");

/* Frames of one stack take neighbouring slots and never collide; stacks are spread over the table. */
static inline uint32_t call_slot_of(uint64_t frame, unsigned bits)
{
	uint32_t stack = (uint32_t)(frame >> (CALL_FRAME_SHIFT + bits));
	return ((uint32_t)(frame >> CALL_FRAME_SHIFT) + stack * CALL_STACK_SPREAD) % (1U << bits);
}

#define INHERITED_LIMIT 8

/* A scope's call, on its way to a child while its thread forks. */
struct inherited_call {
	uint64_t thread_pointer; /* 0 while free */
	uint64_t frame;
	struct caller caller;
	uint64_t hook;
	uint64_t jump_target;
};

/* What a call keeps from its entry until its exit. */
struct carried {
	uint32_t owner; /* one more than its call's slot; 0 while free */
	uint32_t size;
	struct eval_kept kept;
	uint8_t bytes[];
};

#define CARRIED_CLASSES 3
/* The blocks that generated code uses. One has room for a string of the usual size. */
#define NEAR_CARRIED_COUNT 128
#define NEAR_CARRIED_SIZE 1280

enum lazy_kind {
	LAZY_STACKS,
	LAZY_FEW_SCRATCH,
	LAZY_MORE_SCRATCH,
	LAZY_RECEIVERS, /* A forked child inherits it, and it is never unmapped: see receivers.h. */
	LAZY_WALKS,	/* Sonde has these mapped, and fills them. A forked child inherits them. */
	/* Sonde wipes these when a recording starts and ends. */
	LAZY_CALLS = LAZY_WALKS + WALK_MAPPINGS,
	LAZY_NEST_HEADS,
	LAZY_OUTER_IDS,
	LAZY_FEW_CARRIED,
	LAZY_MORE_CARRIED = LAZY_FEW_CARRIED + CARRIED_CLASSES,
	/* Each of the rest holds one lane of some buffers, or nothing. */
	LAZY_LANES = LAZY_MORE_CARRIED + CARRIED_CLASSES,
	LAZY_LIMIT = 170,
};

struct lazy_mapping {
	uint64_t address; /* 0 until it is mapped */
	uint64_t size;
	uint64_t key; /* lazy_lane_key(), or 0 */
};

/* The key of a lane that Sonde has covered with anonymous memory. */
#define LAZY_RETIRED UINT64_MAX

static inline uint64_t lazy_lane_key(uint64_t inode, uint32_t lane)
{
	return inode << 2 | lane;
}

static inline bool lazy_is_lane_of(const struct lazy_mapping *lazy, uint64_t inode)
{
	return inode && lazy->key >> 2 == inode;
}

struct runtime_data {
	_Alignas(MACHINE_MAX_PAGE) struct settings settings;
	struct inherited_call inherited[INHERITED_LIMIT];
	struct receiver_state receivers;
	_Alignas(MACHINE_MAX_PAGE) struct lazy_mapping lazy_mappings[LAZY_LIMIT];
	_Alignas(MACHINE_MAX_PAGE) struct readable readable;
	/* From here on, a fork wipes it. */
	_Alignas(MACHINE_MAX_PAGE) uint8_t spare_stacks[FIRST_SPARE_STACKS][SPARE_STACK_SIZE];
	struct threads threads;
	_Alignas(MACHINE_MAX_PAGE) struct identity identity;
	_Alignas(MACHINE_MAX_PAGE) struct readable_pages pages;
	_Alignas(64) uint8_t scratch[SCRATCH_COUNT][SCRATCH_SMALL];
	/* From here on, Sonde wipes it when a recording starts and ends. */
	_Alignas(MACHINE_MAX_PAGE) struct call calls[CALL_SLOT_COUNT];
	uint64_t readable_table[READABLE_ENTRIES];
	struct tail_recent tail_recent;
	_Alignas(64) uint8_t near_carried[NEAR_CARRIED_COUNT][NEAR_CARRIED_SIZE];
	/* About when the runtime last opened a call. Untimed calls take it as their start, which gives them
	 * an age. */
	_Alignas(64) uint64_t recent_time;
	uint64_t outer_ids[OUTER_ID_COUNT]; /* see model/outer_ids.h */
	/* For nests.c. For each of `calls`, the number of the next in its chain. */
	uint32_t outer_calls[CALL_SLOT_COUNT];
	struct nest_head nest_heads[NEST_HEADS];
	bool nests_used[NEST_LIMIT];
	/* For copied_stacks.c: counts, and the hashes of some calls that were taken for unwound. */
	uint32_t calls_under_way[1 << UNDER_WAY_BITS];
	uint64_t unwound_calls[1 << UNWOUND_BITS];
	struct name_cache name_cache;
};
