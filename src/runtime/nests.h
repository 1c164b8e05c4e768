/*
 * `--within` and `--depth` ask which calls a thread is inside. The table of calls (calls.c) has them all, but
 * only by frame. So the calls of one nest (model/hit_choice.h) and one thread are also linked in a chain,
 * innermost first. Its *head* is found by a hash, and is one word, so a signal handler never sees half a
 * change. A thread that is in no call of the nest has no head.
 *
 * A call leaves its chain when it is closed. But one that was unwound is closed late or never, and must not
 * count meanwhile. So Sonde hooks the usual ways of unwinding, and each such *landing* takes the calls that
 * it passes over out of the chains. For all other ways, a call also leaves when the thread is seen above its
 * frame, or the frame has lost its return address.
 */
#pragma once

#include "model/hit_choice.h"

#define NEST_HEAD_SHIFT 4
#define NEST_HEADS 1024 /* more are in LAZY_NEST_HEADS */
#define NEST_SPREAD 397 /* between one thread's heads in neighbouring nests */

/* A head's word has its owner in the lower half, then the innermost call's number, then the chain's length.
 */
#define NEST_OWNER(nest, tid) ((uint32_t)(nest) << WRITER_PID_SHIFT | (tid))
#define NEST_CALL_SHIFT 32
#define NEST_LENGTH_SHIFT 52
#define NEST_CALL_MASK ((1U << (NEST_LENGTH_SHIFT - NEST_CALL_SHIFT)) - 1)

struct nest_head {
	uint64_t word;	    /* 0 while free */
	uint64_t displaced; /* heads that belong here, but are in later places */
};

_Static_assert(sizeof(struct nest_head) == 1 << NEST_HEAD_SHIFT, "generated code finds a head by a shift");

/* Modulo NEST_HEADS, this is a head's own place. */
static inline uint32_t nest_hash(uint32_t nest, uint32_t tid)
{
	return tid + nest * NEST_SPREAD;
}

/* The operands of ACTION_LANDING: how to learn, at a function's entry, where the stack is about to end. */
struct landing_hint {
	enum {
		LANDING_DONE,	 /* it ends at the stack pointer already */
		LANDING_JUMP,	 /* the first argument is a jmp_buf */
		LANDING_CONTEXT, /* it is an unwinder's context, with the new stack pointer at `offset` */
		LANDING_END, /* the thread ends, so nothing below the stack pointer is a coroutine's caller */
	} kind;
	uint32_t offset;
};

_Static_assert(sizeof(struct landing_hint) == sizeof(uint64_t), "it is passed as a hook's one number");
