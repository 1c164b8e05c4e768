/*
 * Self time is a call's duration less the time in the calls inside it. A cover is the union of a thread's
 * ended calls, as intervals and a running total, so the time inside a call is how much the total grew during
 * it. That works even where only exits were recorded. A zeroed cover is empty.
 */
#pragma once

#include "base/vec.h"

/* An ended call that no ended call encloses yet, or several neighbours that were merged to save room. */
struct stretch {
	int64_t start;
	int64_t end;
	uint64_t before; /* the cover's total before this stretch */
	uint32_t height; /* how deep its calls nest */
	bool is_merged;
};

struct cover {
	uint64_t total;
	VEC(struct stretch) stretches;
};

/* Makes room for one more stretch, by growing or by merging. Returns the bytes that it allocated. */
size_t cover_make_room(struct cover *cover);
/* Returns the total at an earlier time. Sets `is_approximate` if that lies within a merged stretch. */
uint64_t cover_total_at(struct cover *cover, int64_t time, bool *is_approximate);

/* Adds a call, which replaces all that was added since the total was `before`. There must be room. */
static inline void cover_add(struct cover *cover, int64_t start, int64_t end, uint64_t duration,
			     uint64_t before)
{
	uint32_t height = 0;
	for (; cover->stretches.count && vec_last(&cover->stretches)->before >= before;
	     cover->stretches.count--)
		height = MAX(height, vec_last(&cover->stretches)->height + 1);
	cover->stretches.items[cover->stretches.count++] =
		(struct stretch){ start, end, before, height, false };
	cover->total = before + duration;
}
