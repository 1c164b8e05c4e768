/* How long some calls took: all of a function's, or one group's. A zeroed timing is empty. */
#pragma once

#include "analyze/report/histogram.h"
#include "analyze/symbols.h"

#define SLOWEST_COUNT 5

struct ended_call {
	int64_t start;
	uint64_t duration;
	uint64_t self;
	uint64_t own; /* its duration, less the calls of the same function inside it */
	const struct ctf_trace *trace;
	int64_t pid;
	int64_t tid;
	bool is_approximate;	/* `self` and `own` are approximate */
	bool is_doubtful;	/* if events were lost, the entry may be another call's */
	bool carries_arguments; /* the function has no entry event */
	/* The fields of the two events. Either may be NULL. */
	const struct ctf_value *entry;
	const struct ctf_value *exit;
};

struct timing {
	uint64_t untimed; /* calls that ended with no known duration */
	uint64_t sum;
	uint64_t total;
	uint64_t self;
	bool is_approximate;
	size_t slow_count;
	struct ended_call slowest[SLOWEST_COUNT]; /* in order; they own their fields */
	struct histogram durations;
};

void timing_deinit(struct timing *timing);
void timing_add_slow(struct timing *timing, const struct ended_call *call);
/* Adds all but the slowest calls. */
void timing_merge(struct timing *timing, const struct timing *other);

static inline uint64_t timing_calls(const struct timing *timing)
{
	return timing->durations.count + timing->untimed;
}

/* Whether the call will be kept, and so needs its fields. */
static inline bool timing_is_slow(const struct timing *timing, uint64_t duration)
{
	return duration > timing->slowest[SLOWEST_COUNT - 1].duration || timing->slow_count < SLOWEST_COUNT;
}

static inline void timing_add(struct timing *timing, const struct ended_call *call)
{
	timing->sum += call->duration;
	timing->total += call->own;
	timing->self += call->self;
	timing->is_approximate |= call->is_approximate;
	histogram_add(&timing->durations, call->duration);
}

enum call_part {
	PART_ARGUMENT,
	PART_RESULT,
	PART_DURATION,
};

/* What a field of the call's exit is. */
enum call_part ended_call_part(const struct ended_call *call, const struct ctf_value *field);
/* The call's process when that part of it was read. */
struct address_space ended_call_space(const struct ended_call *call, enum call_part part,
				      struct symbols *symbols);
/* The fields that hold the call's arguments, or NULL where they are not known for certain. */
const struct ctf_value *ended_call_arguments(const struct ended_call *call, bool has_losses);
