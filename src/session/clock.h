/* Chooses the clock that stamps events, and ties it to the time of day. */
#pragma once

#include "ctf/writer.h"
#include "model/clock.h"

struct clock_sample {
	uint64_t counter;
	uint64_t monotonic;
};

/* The counter's rate is measured between these two calls, so slow work is best done in between. */
struct clock_sample clock_begin(void);
/* Sets the frequency of the clock that `clock->is_counter` chooses, and describes it for the trace. */
void clock_finish(struct clock_sample begun, struct trace_clock *clock, struct ctf_clock *described);
uint64_t clock_read(struct trace_clock clock);
/* Returns the name of the kernel's clock source. The caller frees it. */
char *clock_source(void);
/* True only if the kernel uses the CPU's counter too: it alone knows that all CPUs' counters agree. */
bool clock_uses_counter(void);
