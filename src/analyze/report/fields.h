/* The values that the fields of one event have had. Classes of the same name share them. */
#pragma once

#include "analyze/report/tally.h"
#include "ctf/event.h"

struct report_field {
	struct tally tally;
	const char *name; /* with the structs around it, or "$ctx." */
	uint64_t signature;
	uint64_t missing;
};

/* A zeroed one is empty. */
struct fields {
	VEC(struct report_field *) all;
};

/* Says where a member of a struct is counted: in `field`, through its own `members`, or nowhere. */
struct field_route {
	struct report_field *field;
	const struct field_route *members;
};

struct fields_builder {
	struct fields *fields;
	struct arena *arena;
	int64_t *budget;
	const char *ignored; /* a name, or NULL */
};

void fields_deinit(struct fields *fields);
/* A route for each member of the struct, or NULL if it has none. */
const struct field_route *fields_route(const struct fields_builder *builder, const struct ctf_value *scope,
				       const char *prefix);
void fields_count(const struct field_route *routes, const struct ctf_value *scope,
		  const struct address_space *space);

#define BATCH_SIZE 32

/* The fast path for a struct of numbers and strings that are never missing. The numbers of several events are
 * gathered, and then counted a field at a time. */
struct batch {
	size_t row_count;
	size_t column_count;
	const struct field_route *routes;
	bool has_text;
	bool needs_event;  /* batch_count_at_once() must see each event */
	uint32_t *counted; /* for each column, a bit for each row that it has counted */
	uint64_t columns[][BATCH_SIZE];
};

/* NULL if the event's fields have another shape. */
struct batch *batch_create(struct arena *arena, const struct field_route *routes,
			   const struct ctf_event *event);
/* Counts the strings and named addresses of the event that was just added, which need more than a number. */
void batch_count_at_once(struct batch *batch, const struct ctf_value *scope,
			 const struct address_space *space);
/* Counts the gathered numbers and empties the batch. Returns how many events it had. */
size_t batch_count(struct batch *batch);

/* Returns whether the batch is full. */
static inline bool batch_add(struct batch *batch, const struct ctf_value *scope)
{
	size_t row = batch->row_count++;
	for (size_t i = 0, count = batch->column_count; i < count; i++)
		batch->columns[i][row] = scope[1 + i].number;
	return row == BATCH_SIZE - 1;
}
