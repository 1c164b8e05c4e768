/* What the tables of `sonde stat` and `sonde report` group events by, and what they measure in each group. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define AGGREGATION_KEY_LIMIT 4
#define AGGREGATION_MEASURE_LIMIT 4

struct aggregation_measure {
	const char *name;
	bool is_summed;
	bool has_histogram; /* with its minimum, its maximum and its sum */
};

/* Names are as they were typed: a field, a path such as `req.id`, a context, or pid, tid, cpu or host. */
struct aggregation {
	const char *keys[AGGREGATION_KEY_LIMIT];
	size_t key_count;
	struct aggregation_measure measures[AGGREGATION_MEASURE_LIMIT];
	size_t measure_count;
	/* The events and functions that start or end a span. Each of their hits must be an event. */
	const char *const *span_ends;
	size_t span_end_count;
	uint64_t interval; /* the nanoseconds between tables, or 0 if there is only one */
};
