/* Chooses the clock that stamps events, and ties it to the time of day. */
#pragma once

#include "model/clock.h"

/* One instant, by the clock that stamps events, by CLOCK_MONOTONIC, and in nanoseconds since 1970. */
struct clock_sample {
	uint64_t tick;
	uint64_t monotonic;
	uint64_t wall;
};

struct clock_sample clock_sample(bool is_counter);
/* Sets the frequency of the clock that `clock->is_counter` chooses, by measuring it since that sample. */
void clock_measure(struct clock_sample begun, struct trace_clock *clock);
uint64_t clock_read(struct trace_clock clock);
/* Returns the name of the kernel's clock source. The caller frees it. */
char *clock_source(void);
/* True only if the kernel uses the CPU's counter too: it alone knows that all CPUs' counters agree. */
bool clock_uses_counter(void);
