/*
 * Turns the ticks that stamp events into the nanoseconds of a trace, so that those keep up with the time of
 * day. Thread-safe.
 *
 * A CTF clock has one rate and one offset, but the counter's rate is known only roughly, NTP slews the time
 * of day, and anybody may set it. So Sonde converts each event's time as it drains it. The conversion is a
 * row of straight segments. It never goes back, and it changes only for ticks that are still to come. So all
 * rings and both domains stay in order with each other, however late each is read.
 */
#pragma once

#include "base/lock.h"
#include "base/vec.h"
#include "session/clock.h"

struct time_segment {
	uint64_t start; /* in ticks, like `end`, which is the start of the next */
	uint64_t end;
	uint64_t time;	/* at `start` */
	uint64_t scale; /* the nanoseconds in one tick, times 2^32 */
};

/* The time of day was set back, so that the trace's time was ahead of it. A zeroed one is none. */
struct time_lead {
	uint64_t start; /* these two are ticks */
	uint64_t end;
	uint64_t nanoseconds; /* at the start */
};

struct timebase {
	pthread_mutex_t lock;
	VEC(struct time_segment) segments;
	uint64_t epoch; /* the time of day at which the trace's time is 0 */
	uint64_t nominal_scale;
	struct time_lead lead; /* the latest */
	struct clock_sample previous;
	struct clock_sample corrected; /* the sample that last changed the segments */

	struct trace_clock clock;
	int must_end; /* an eventfd that ends the thread; -1 if there is no thread */
	pthread_t thread;
};

/* The trace's time begins as that sample's CLOCK_MONOTONIC. */
void timebase_init(struct timebase *timebase, struct trace_clock clock, struct clock_sample first);
/* Starts a thread that compares the clocks a few times a second, and whenever the time of day is set. */
struct error *timebase_follow(struct timebase *timebase);
void timebase_deinit(struct timebase *timebase);
/* What that thread does with each sample. It needs the lock, and no later tick may have been converted. */
void timebase_observe(struct timebase *timebase, struct clock_sample sample);

/*
 * Returns the segment that holds a tick. It is good for the ticks up to the moment of the call. In these
 * two, a NULL timebase leaves ticks as they are.
 */
struct time_segment timebase_segment(struct timebase *timebase, uint64_t tick);
uint64_t timebase_convert(struct timebase *timebase, uint64_t tick);

struct time_lead timebase_lead(struct timebase *timebase);

static inline uint64_t time_segment_convert(const struct time_segment *segment, uint64_t tick)
{
	return segment->time + (uint64_t)((unsigned __int128)(tick - segment->start) * segment->scale >> 32);
}

/* Converts with a segment that the caller keeps, and has zeroed since those ticks were read. */
static inline uint64_t timebase_convert_near(struct timebase *timebase, struct time_segment *kept,
					     uint64_t tick)
{
	if (tick < kept->start || tick >= kept->end)
		*kept = timebase_segment(timebase, tick);
	return time_segment_convert(kept, tick);
}
