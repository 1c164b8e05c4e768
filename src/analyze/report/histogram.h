/*
 * Counts numbers in buckets that are at most 1/64 of their value wide. Each power of two, an octave, has 64
 * of them. A zeroed histogram is empty.
 */
#pragma once

#include "base/vec.h"

#define HISTOGRAM_BUCKET_BITS 6
#define HISTOGRAM_BUCKETS (1 << HISTOGRAM_BUCKET_BITS)
#define HISTOGRAM_OCTAVES (65 - HISTOGRAM_BUCKET_BITS)

struct histogram {
	uint64_t count;
	uint64_t min;
	uint64_t max;
	uint64_t *octaves[HISTOGRAM_OCTAVES]; /* each is made when it is first needed */
};

/* A long double holds every 64-bit integer and every double exactly. */
struct bucket {
	long double middle;
	uint64_t count;
};

typedef VEC(struct bucket) bucket_list;

/* The values from one power of two up to the next. */
struct bar {
	long double from;
	long double below;
	uint64_t count;
};

typedef VEC(struct bar) bar_list;

void histogram_deinit(struct histogram *histogram);
void histogram_merge(struct histogram *histogram, const struct histogram *other);
/* Appends the buckets that are not empty, in order, with their values multiplied by `scale`. */
void histogram_list(const struct histogram *histogram, long double scale, bucket_list *buckets);
/* By nearest rank, within 0.8%. An empty histogram gives 0. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
/* The caller frees the list. */
bar_list histogram_bars(const struct histogram *histogram);

/* These two take buckets in order. The first gives `max` for the last rank. */
long double buckets_percentile(const bucket_list *buckets, unsigned percent, long double max);
/* Every bar from the first bucket's to the last one's, empty or not. The caller frees the list. */
bar_list buckets_bars(const bucket_list *buckets, bool are_integers);

/* Counts `count` values that lie in the same bucket as `value`. */
static inline void histogram_add_many(struct histogram *histogram, uint64_t value, uint64_t count)
{
	unsigned octave = 64 - HISTOGRAM_BUCKET_BITS - __builtin_clzll(value | (HISTOGRAM_BUCKETS - 1));
	if (!histogram->octaves[octave])
		histogram->octaves[octave] = xalloc(HISTOGRAM_BUCKETS, sizeof(uint64_t));
	histogram->octaves[octave][value >> (octave - !!octave) & (HISTOGRAM_BUCKETS - 1)] += count;
	histogram->min = histogram->count ? MIN(histogram->min, value) : value;
	histogram->max = MAX(histogram->max, value);
	histogram->count += count;
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
	histogram_add_many(histogram, value, 1);
}
