/* Chooses what the rows (model/table.h) of one kind of event hold, and describes them as events. */
#pragma once

#include "model/aggregation.h"
#include "model/table.h"
#include "model/type.h"

/* Each number in the arrays is that of a field of the event. Every context is a key, and comes first among
 * the bytes. */
struct row_choice {
	struct row_shape shape;
	size_t numbers[2 * ROW_VALUE_LIMIT]; /* the words, and then the measures */
	size_t bytes[ROW_VALUE_LIMIT];	     /* the other keys, in the order of the fields */
	size_t byte_field_count;
	size_t measure_names[ROW_VALUE_LIMIT]; /* each measure's number in the aggregation */
};

static inline size_t row_choice_number_count(const struct row_choice *choice)
{
	return (size_t)choice->shape.word_count + choice->shape.measure_count;
}

/* False if the tables need this event's hits one by one. With `is_call`, it has a function's name, and the
 * fields of both its entry and its exit. */
bool row_choose(const struct aggregation *aggregation, const struct event_description *event, bool is_call,
		struct row_choice *choice);
/* The event that a harvested row becomes. It points into `event`. */
struct event_description *row_describe(const struct event_description *event, const struct row_choice *choice,
				       struct arena *arena);

/* How to turn a row into the event that row_describe() gave. */
struct row_layout {
	struct row_shape shape;
	uint8_t word_sizes[ROW_VALUE_LIMIT];
};

/* False for any other description. */
bool row_layout_of(const struct event_description *rows, struct row_layout *layout);
/* The event for the rows that are ROW_IS_OTHER. Its fields are its count and the measures. */
struct event_description row_describe_other(const struct event_description *rows,
					    const struct row_layout *layout, struct arena *arena);
