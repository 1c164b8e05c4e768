/* --by, --sum and --hist: reads from an event what its group is, and what to measure there. */
#pragma once

#include "analyze/report/field_ref.h"
#include "analyze/report/keys.h"
#include "analyze/report/measure.h"
#include "model/aggregation.h"

/* Sets of keys and measures. */
#define KEY_BIT(number) (1U << (number))
#define MEASURE_BIT(number) (1U << (AGGREGATION_KEY_LIMIT + (number)))
#define ALL_KEY_BITS (MEASURE_BIT(0) - 1)

/* What one hit adds to a table. A zeroed sample has no value. */
struct sample {
	struct key *keys[AGGREGATION_KEY_LIMIT];
	struct number numbers[AGGREGATION_MEASURE_LIMIT];
	unsigned declared; /* the keys and measures that its events have, even if the value is missing */
};

struct measured {
	struct field_ref ref;
	bool is_summed;
	bool has_histogram;
};

/* A zeroed one groups nothing. It must not move once it is initialised. */
struct grouping {
	struct field_ref keys[AGGREGATION_KEY_LIMIT];
	size_t key_count;
	struct measured measures[AGGREGATION_MEASURE_LIMIT];
	size_t measure_count;
	unsigned duration_bits; /* the keys and measures that are `duration_ns` */
	struct symbols *symbols;
	struct keys values;
	struct arena arena;
};

struct error *grouping_init(struct grouping *grouping, const struct aggregation *aggregation,
			    struct symbols *symbols);
void grouping_deinit(struct grouping *grouping);
/* Refuses a name that no event has. With `has_durations`, duration_ns need not be a field. */
struct error *grouping_check(const struct grouping *grouping, const struct ctf_reader *reader,
			     bool has_durations);
/* The keys and measures that the events of a class have. */
unsigned grouping_declared_in(struct grouping *grouping, const struct ctf_event_class *class);

/* Begins a sample. The keys of earlier samples may be freed, unless something holds a reference to them. */
struct sample grouping_new_sample(struct grouping *grouping);
/* Gives the sample each value that the event has, and that the sample still lacks. */
void grouping_read(struct grouping *grouping, const struct ctf_event *event, struct sample *sample);
/* The same for a call: its exit comes first, then `entry`, which may be NULL. */
void grouping_read_call(struct grouping *grouping, const struct ctf_event *exit,
			const struct ctf_event *entry, struct sample *sample);
/* Gives the sample a `duration_ns` that is no field of an event. NULL is a duration that is not known. */
void grouping_set_duration(struct grouping *grouping, const uint64_t *duration, struct sample *sample);
/* The first measure that is summed, or -1. Groups are ranked by it. */
int grouping_weight(const struct grouping *grouping);
/* Whether its name says that it is in nanoseconds. */
bool measured_is_duration(const struct measured *measured);

static inline bool sample_has_key(const struct sample *sample)
{
	for (size_t i = 0; i < AGGREGATION_KEY_LIMIT; i++) {
		if (sample->keys[i])
			return true;
	}
	return false;
}
