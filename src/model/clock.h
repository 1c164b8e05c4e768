/* The clock that stamps events. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct trace_clock {
	bool is_counter; /* the processor's own counter; otherwise CLOCK_MONOTONIC */
	uint64_t frequency;
};

/* Returns the nanoseconds in one tick, times 2^32. */
static inline uint64_t trace_clock_scale(struct trace_clock clock)
{
	return (uint64_t)(((unsigned __int128)1000000000 << 32) / clock.frequency);
}
