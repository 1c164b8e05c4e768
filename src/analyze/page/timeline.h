/* What each thread did when: every call and event while they are few, and then in summary. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/vec.h"

/* A call's row is its depth. */
enum {
	ROW_OF_LOSSES = -2,
	ROW_OF_EVENTS = -1
};

struct thread_id {
	const char *host; /* or NULL; it must stay where it is */
	int64_t pid, tid; /* negative if unknown */
};

/* A call, an event or a loss. */
struct mark {
	struct thread_id thread;
	int row;
	uint32_t name;
	int64_t start; /* since the start of the trace */
	uint64_t duration;
	uint64_t lost;
	bool is_unfinished;	      /* a call with no exit; its duration is the least it can be */
	const struct buffer *details; /* lines of text, or NULL */
	uint32_t backtrace;	      /* its number in the page's list, or 0 */
};

/* A zeroed one is empty. */
struct timeline {
	VEC(struct lane) lanes;
	VEC(struct row) rows;
	VEC(struct span) spans;
	struct map lane_numbers, row_numbers; /* each plus one */
	uint32_t last_lane;		      /* likewise */
	uint64_t resolution;		      /* 0, or a power of two: calls as short as this may be merged */
	struct buffer details;
};

void timeline_deinit(struct timeline *timeline);
/* Give it marks in the order of their ends. */
void timeline_add(struct timeline *timeline, const struct mark *mark);
/* Details are kept only up to a size, and only while nothing is merged. */
bool timeline_wants_details(const struct timeline *timeline);
/* Names a thread that has a mark. */
void timeline_name_thread(struct timeline *timeline, struct thread_id thread, const char *name, size_t size);
/* Appends a piece of the JSON object that web/lanes.js reads. `done` starts at 0. False after the last. */
bool timeline_print(const struct timeline *timeline, size_t *done, struct buffer *out);
