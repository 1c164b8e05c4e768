/*
 * Saves the events before a trigger's hit from a program that goes on overwriting them.
 *
 * A reader begins with a ring's oldest events, and a program can write faster than a disk. It would overtake
 * the reader, and destroy just the events that matter most. So the rings are first copied to memory,
 * backwards from the hit, one sub-buffer of each in turn, and the reader is then given the copy.
 */
#pragma once

#include "session/user/ring_reader.h"

struct ring_copy {
	struct ring_reader reader;
	uint64_t size; /* the most bytes to keep; two sub-buffers are kept in any case */

	/* The rest begins zeroed. */
	struct ring *ring; /* the copy's, which begins the memory that holds its bytes too */
	uint32_t from;	   /* the position of the oldest sub-buffer that has been copied */
	bool is_complete;
};

typedef VEC(struct ring_copy) ring_copies;

/* Points each reader at a copy. Leaves out a ring that has lost all its events up to that tick, and then
 * returns false. */
bool ring_copies_make(ring_copies *copies, uint64_t tick);
void ring_copies_deinit(ring_copies *copies);
