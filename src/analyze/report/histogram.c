#include "analyze/report/histogram.h"

#include <limits.h>
#include <math.h>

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

void histogram_list(const struct histogram *histogram, long double scale, bucket_list *buckets)
{
	for (unsigned octave = 0; octave < HISTOGRAM_OCTAVES; octave++) {
		const uint64_t *counts = histogram->octaves[octave];
		for (unsigned bucket = 0; counts && bucket < HISTOGRAM_BUCKETS; bucket++) {
			if (counts[bucket])
				vec_push(buckets, (struct bucket){ scale * middle_of(octave, bucket),
								   counts[bucket] });
		}
	}
}

long double buckets_percentile(const bucket_list *buckets, unsigned percent, long double max)
{
	unsigned __int128 total = 0, seen = 0;
	vec_for_each(bucket, buckets)
		total += bucket->count;
	unsigned __int128 rank = (total * percent + 99) / 100;
	vec_for_each(bucket, buckets) {
		seen += bucket->count;
		if (seen >= rank && rank < total)
			return bucket->middle;
	}
	return max;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	scoped_vec bucket_list buckets = { 0 };
	histogram_list(histogram, 1, &buckets);
	uint64_t middle = (uint64_t)buckets_percentile(&buckets, percent, histogram->max);
	return MAX(histogram->min, MIN(histogram->max, middle));
}

/* Bar 0 has zero, bar 1 begins at 2 to the power of `least`, and bar -1 is its mirror image. */
static int bar_of(long double value, int least)
{
	return value == 0 ? 0 : (value < 0 ? -1 : 1) * (ilogbl(value) - least + 1);
}

static struct bar empty_bar(int number, int least, bool are_integers)
{
	long double far = ldexpl(1, least + abs(number));
	if (number >= 0)
		return (struct bar){ number ? far / 2 : 0, far, 0 };
	return (struct bar){ -far + are_integers, number == -1 ? 0 : -far / 2 + are_integers, 0 };
}

bar_list buckets_bars(const bucket_list *buckets, bool are_integers)
{
	int least = INT_MAX;
	vec_for_each(bucket, buckets)
		least = bucket->middle == 0 ? least : MIN(least, ilogbl(bucket->middle));
	if (are_integers || least == INT_MAX)
		least = 0;
	bar_list bars = { 0 };
	int next = buckets->count ? bar_of(buckets->items[0].middle, least) : 0;
	vec_for_each(bucket, buckets) {
		while (!bars.count || next <= bar_of(bucket->middle, least))
			vec_push(&bars, empty_bar(next++, least, are_integers));
		vec_last(&bars)->count += bucket->count;
	}
	return bars;
}

bar_list histogram_bars(const struct histogram *histogram)
{
	scoped_vec bucket_list buckets = { 0 };
	histogram_list(histogram, 1, &buckets);
	return buckets_bars(&buckets, true);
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
