#include "analyze/report/measure.h"

#include <math.h>

#define EXPONENTS_PER_HISTOGRAM (64 - HISTOGRAM_BUCKET_BITS - 2)

void measure_deinit(struct measure *measure)
{
	vec_for_each(each, &measure->histograms)
		histogram_deinit(&each->histogram);
	vec_deinit(&measure->histograms);
}

static long double value_of(struct number number)
{
	return number.kind == NUMBER_REAL     ? number.real
	       : number.kind == NUMBER_SIGNED ? (long double)(int64_t)number.bits
					      : number.bits;
}

static struct histogram *histogram_for(struct measure *measure, long double scale)
{
	vec_for_each(each, &measure->histograms) {
		if (each->scale == scale)
			return &each->histogram;
	}
	size_t count = measure->histograms.capacity = ++measure->histograms.count;
	measure->histograms.items =
		xresize(measure->histograms.items, count, sizeof(struct scaled_histogram));
	*vec_last(&measure->histograms) = (struct scaled_histogram){ .scale = scale };
	return &vec_last(&measure->histograms)->histogram;
}

static void add_to_histogram(struct measure *measure, struct number number, uint64_t count)
{
	if (number.kind != NUMBER_REAL) {
		bool is_negative = number.kind == NUMBER_SIGNED && (int64_t)number.bits < 0;
		histogram_add_many(histogram_for(measure, is_negative ? -1 : 1),
				   is_negative ? -number.bits : number.bits, count);
		return;
	}
	/* The scale makes the value so large that cutting off its fraction leaves it in its bucket. */
	double range = number.real == 0 ? 0 : floor(logb(number.real) / EXPONENTS_PER_HISTOGRAM);
	long double scale = ldexpl(number.real < 0 ? -1 : 1,
				   (int)range * EXPONENTS_PER_HISTOGRAM - HISTOGRAM_BUCKET_BITS - 1);
	histogram_add_many(histogram_for(measure, scale), (uint64_t)(number.real / scale), count);
}

void measure_add_many(struct measure *measure, uint64_t count, struct number sum,
		      const struct number *bounds_or_null)
{
	if (sum.kind == NUMBER_REAL) {
		measure->has_reals = true;
		measure->real_sum += sum.real;
	} else {
		measure->integer_sum +=
			sum.kind == NUMBER_SIGNED ? (__int128)(int64_t)sum.bits : (__int128)sum.bits;
	}
	if (bounds_or_null) {
		long double min = value_of(bounds_or_null[0]);
		long double max = value_of(bounds_or_null[1]);
		measure->min = measure->count ? MIN(measure->min, min) : min;
		measure->max = measure->count ? MAX(measure->max, max) : max;
		add_to_histogram(measure, bounds_or_null[0], count);
	}
	measure->count += count;
}

void measure_add(struct measure *measure, struct number number, bool has_histogram)
{
	if (number.kind != NUMBER_NONE)
		measure_add_many(measure, 1, number,
				 has_histogram ? (const struct number[]){ number, number } : NULL);
}

void measure_merge(struct measure *measure, const struct measure *other)
{
	if (!other->count)
		return;
	measure->min = measure->count ? MIN(measure->min, other->min) : other->min;
	measure->max = measure->count ? MAX(measure->max, other->max) : other->max;
	measure->count += other->count;
	measure->has_reals |= other->has_reals;
	measure->integer_sum += other->integer_sum;
	measure->real_sum += other->real_sum;
	vec_for_each(each, &other->histograms)
		histogram_merge(histogram_for(measure, each->scale), &each->histogram);
}

static int compare_buckets(const void *one, const void *other)
{
	return COMPARE(((const struct bucket *)one)->middle, ((const struct bucket *)other)->middle);
}

static long double percentile_of(const struct measure *measure, const bucket_list *buckets, unsigned percent)
{
	long double middle = buckets_percentile(buckets, percent, measure->max);
	return MAX(measure->min, MIN(measure->max, middle));
}

struct distribution measure_distribution(const struct measure *measure)
{
	scoped_vec bucket_list buckets = { 0 };
	vec_for_each(each, &measure->histograms)
		histogram_list(&each->histogram, each->scale, &buckets);
	vec_sort(&buckets, compare_buckets);
	return (struct distribution){
		.min = measure->min,
		.p50 = percentile_of(measure, &buckets, 50),
		.p90 = percentile_of(measure, &buckets, 90),
		.p99 = percentile_of(measure, &buckets, 99),
		.max = measure->max,
		.bars = buckets_bars(&buckets, !measure->has_reals),
	};
}

void distribution_deinit(struct distribution *distribution)
{
	vec_deinit(&distribution->bars);
}
