/*
 * The two pages that Sonde shares with every process that it traces, whoever owns it.
 *
 * Processes can only read the first. It has all that they act on: whether Sonde lives, how long to wait for
 * it, and what it has answered. They can all write the second, the mailbox, so nothing there is trusted or
 * secret. A request that was overwritten gets no receipt and is posted again, and a count that was
 * overwritten fails its check.
 */
#pragma once

#include <stdint.h>

#include "machine/machine.h"

#define HEARTBEAT_MS 50
#define MAILBOX_SLOTS 63
#define RECEIPT_COUNT 256
#define LOSS_COUNTERS 256
#define NO_LOSS_COUNTER 0 /* for the channels that come when all others are taken */

enum request_kind {
	REQUEST_LOADER,	   /* the set of objects has changed, or one has been relocated */
	REQUEST_EXEC,	   /* the thread is about to run another program */
	REQUEST_USER,	   /* it has changed its user */
	REQUEST_TAIL_CALL, /* it jumps to a function whose exits are not hooked, and may not wait */
	REQUEST_IDS,	   /* it needs the ids that Sonde sees (model/outer_ids.h) */
	REQUEST_KINDS,
};

enum mailbox_phase {
	MAILBOX_FREE,
	MAILBOX_CLAIMED,
	MAILBOX_POSTED,
};

#define MAILBOX_PHASE_MASK 3U

/* A thread's request, on which it waits until Sonde frees the slot. */
struct mailbox_request {
	uint32_t state; /* the phase, below a count of uses; a futex */
	uint32_t kind;
	uint32_t pid; /* as Sonde sees it, if the process knows that; else its own */
	uint32_t tid; /* its own */
	uint64_t token;
};

/* The rest of a request, which stays in the process's own memory, at the index of the slot. */
struct request_details {
	uint64_t token; /* the same token, which tells threads of different PID namespaces apart */
	uint64_t path;	/* the address of the program's name, */
	int32_t folder; /* and the descriptor that it is relative to */
	uint32_t kind;	/* again, so that no other process can change it */
};

/*
 * A checked count holds COUNT_START + n * COUNT_UNIT, so that one atomic addition raises it, and nearly every
 * other write gives an n that is absurd.
 */
#define COUNT_START 0x6a09e667f3bcc908
#define COUNT_UNIT 0x9e3779b97f4a7c15
#define COUNT_UNIT_INVERSE 0xf1de83e19937733d

_Static_assert(COUNT_UNIT *COUNT_UNIT_INVERSE == 1, "a product undoes the unit");

/* The value that Sonde writes among the receipts once it has served the request. It is never 0. */
static inline uint64_t request_receipt(const struct mailbox_request *request, uint64_t slot)
{
	uint64_t receipt = (request->token * COUNT_UNIT + request->pid) * COUNT_UNIT + request->tid;
	return ((receipt * COUNT_UNIT + request->kind) * MAILBOX_SLOTS + slot) << 1 | 1;
}

struct mailbox {
	uint32_t posts;	    /* goes up with each request; a futex */
	uint32_t fallbacks; /* a bit for each enum fallback_reason that has held in some process */
	uint32_t has_read_directly;
	uint64_t missed[REQUEST_KINDS];	    /* checked counts of the threads that had to go on unanswered */
	uint64_t unbuffered[LOSS_COUNTERS]; /* and, for each channel, of the hits that had no buffers */
	struct mailbox_request slots[MAILBOX_SLOTS];
};

struct control {
	/* A robust futex: a thread id of Sonde's, which the kernel takes out when Sonde dies. */
	uint32_t owner;
	uint32_t heartbeat;		  /* goes up while Sonde runs */
	uint32_t request_timeout_ms;	  /* the longest that a thread waits for an answer */
	uint32_t tail_wait_ms;		  /* the same before a tail call */
	uint64_t receipts[RECEIPT_COUNT]; /* of the latest requests that were served */
	_Alignas(MACHINE_MAX_PAGE) struct mailbox mailbox;
};

_Static_assert(sizeof(struct control) == (uint64_t)2 * MACHINE_MAX_PAGE, "each part is one page");
