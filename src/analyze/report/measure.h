/* The sum, the extremes and the histogram of one field in one group. A zeroed measure is empty. */
#pragma once

#include "analyze/report/histogram.h"

enum number_kind {
	NUMBER_NONE,
	NUMBER_UNSIGNED,
	NUMBER_SIGNED,
	NUMBER_REAL, /* which is finite */
};

struct number {
	enum number_kind kind;
	union {
		uint64_t bits;
		double real;
	};
};

/* A histogram holds only integers of 64 bits. So each sign, and each range of exponents, has one. */
struct scaled_histogram {
	long double scale;
	struct histogram histogram;
};

struct measure {
	uint64_t count; /* of the hits that had a value */
	bool has_reals;
	__int128 integer_sum;
	long double real_sum;
	long double min; /* these are kept only with a histogram */
	long double max;
	VEC(struct scaled_histogram) histograms;
};

/* What is printed of a measure with a histogram. */
struct distribution {
	long double min, p50, p90, p99, max;
	bar_list bars;
};

void measure_deinit(struct measure *measure);
/* Ignores NUMBER_NONE. */
void measure_add(struct measure *measure, struct number number, bool has_histogram);
/* Adds `count` values. With a histogram they share a bucket, and `bounds` are the least and the greatest. */
void measure_add_many(struct measure *measure, uint64_t count, struct number sum,
		      const struct number *bounds_or_null);
void measure_merge(struct measure *measure, const struct measure *other);
/* An empty measure gives zeroes. */
struct distribution measure_distribution(const struct measure *measure);
void distribution_deinit(struct distribution *distribution);

static inline long double measure_sum(const struct measure *measure)
{
	return (long double)measure->integer_sum + measure->real_sum;
}
