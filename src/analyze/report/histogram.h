/*
 * Counts durations in buckets that are at most 1/64 of their value wide. Each power of two, an octave, has 64
 * of them. A zeroed histogram is empty.
 */
#pragma once

#include "base/memory.h"

#define HISTOGRAM_BUCKET_BITS 6
#define HISTOGRAM_BUCKETS (1 << HISTOGRAM_BUCKET_BITS)
#define HISTOGRAM_OCTAVES (65 - HISTOGRAM_BUCKET_BITS)

struct histogram {
	uint64_t count;
	uint64_t min;
	uint64_t max;
	uint64_t *octaves[HISTOGRAM_OCTAVES]; /* each is made when it is first needed */
};

/* Bar 0 counts zeroes, and bar N the values of N bits. */
struct histogram_bars {
	uint64_t counts[65];
	unsigned first;
	unsigned end; /* past the last that is not empty */
	uint64_t largest;
};

void histogram_deinit(struct histogram *histogram);
void histogram_merge(struct histogram *histogram, const struct histogram *other);
/* By nearest rank, within 0.8%. The histogram is not empty. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
struct histogram_bars histogram_bars(const struct histogram *histogram);

/* Returns the least value that a bar counts, or UINT64_MAX for the bar after the last. */
static inline uint64_t histogram_bar_start(unsigned bar)
{
	return bar > 64 ? UINT64_MAX : bar ? (uint64_t)1 << (bar - 1) : 0;
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	unsigned octave = 64 - HISTOGRAM_BUCKET_BITS - __builtin_clzll(value | (HISTOGRAM_BUCKETS - 1));
	if (!histogram->octaves[octave])
		histogram->octaves[octave] = xalloc(HISTOGRAM_BUCKETS, sizeof(uint64_t));
	histogram->octaves[octave][value >> (octave - !!octave) & (HISTOGRAM_BUCKETS - 1)]++;
	histogram->min = histogram->count++ ? MIN(histogram->min, value) : value;
	histogram->max = MAX(histogram->max, value);
}
