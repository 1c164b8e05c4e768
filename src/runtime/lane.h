/* What writing an event (ring.c) shares with adding to a table (table.c): both take turns in a lane. */
#pragma once

#include "runtime/atomic.h"
#include "runtime/machine.h"
#include "runtime/ring.h"

#pragma GCC visibility push(hidden)

enum attempt {
	WRITTEN,
	AGAIN,
	FULL,
	REFUSED,
};

struct lane {
	struct ring *ring;
	uint8_t *data;
	struct rseq *rseq; /* NULL if the lane is locked instead */
	uint64_t holder;   /* of that lock */
	uint32_t cpu;
};

typedef enum attempt lane_attempt(struct ring_entry *entry, const struct lane *lane);

/*
 * Repeats the attempt in a lane of this CPU, and waits for room if the channel blocks. Returns NULL if it
 * succeeded or the recording has ended, and otherwise the ring that was tried last.
 */
struct ring *lane_deliver(struct ring_entry *entry, struct rseq *rseq, lane_attempt *try);
/* False if the thread has lost its turn in the lane, or the commit's conditions no longer hold. */
bool lane_commit(const struct lane *lane, const struct rseq_commit *commit);

static inline bool entry_is_on(const struct ring_entry *entry)
{
	return load(entry->key_at) == entry->key;
}

#pragma GCC visibility pop
