#include "analyze/report/histogram.h"

void histogram_deinit(struct histogram *histogram)
{
	for (size_t octave = 0; octave < HISTOGRAM_OCTAVES; octave++)
		free(histogram->octaves[octave]);
}

static uint64_t middle_of(unsigned octave, uint64_t bucket)
{
	if (!octave)
		return bucket;
	uint64_t width = (uint64_t)1 << (octave - 1);
	return (HISTOGRAM_BUCKETS + bucket) * width + width / 2;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	uint64_t rank = (histogram->count * percent + 99) / 100;
	uint64_t seen = 0;
	for (unsigned octave = 0; rank < histogram->count && octave < HISTOGRAM_OCTAVES; octave++) {
		for (unsigned bucket = 0; histogram->octaves[octave] && bucket < HISTOGRAM_BUCKETS;
		     bucket++) {
			seen += histogram->octaves[octave][bucket];
			if (seen >= rank)
				return MAX(histogram->min, MIN(histogram->max, middle_of(octave, bucket)));
		}
	}
	return histogram->max;
}

static unsigned bar_of(uint64_t value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

struct histogram_bars histogram_bars(const struct histogram *histogram)
{
	struct histogram_bars bars = { .first = bar_of(histogram->min) };
	bars.end = histogram->count ? bar_of(histogram->max) + 1 : 0;
	for (unsigned octave = 0; octave < HISTOGRAM_OCTAVES; octave++) {
		for (unsigned bucket = 0; histogram->octaves[octave] && bucket < HISTOGRAM_BUCKETS;
		     bucket++) {
			uint64_t *count = &bars.counts[bar_of(middle_of(octave, bucket))];
			*count += histogram->octaves[octave][bucket];
			bars.largest = MAX(bars.largest, *count);
		}
	}
	return bars;
}

void histogram_merge(struct histogram *histogram, const struct histogram *other)
{
	for (unsigned octave = 0; octave < HISTOGRAM_OCTAVES; octave++) {
		if (other->octaves[octave] && !histogram->octaves[octave])
			histogram->octaves[octave] = xalloc(HISTOGRAM_BUCKETS, sizeof(uint64_t));
		for (unsigned bucket = 0; other->octaves[octave] && bucket < HISTOGRAM_BUCKETS; bucket++)
			histogram->octaves[octave][bucket] += other->octaves[octave][bucket];
	}
	if (other->count)
		histogram->min = histogram->count ? MIN(histogram->min, other->min) : other->min;
	histogram->max = MAX(histogram->max, other->max);
	histogram->count += other->count;
}
