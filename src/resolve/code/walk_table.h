/* Builds the tables of runtime/walk_tables.h from plain bytes, which may be anything. */
#pragma once

#include "base/map.h"
#include "resolve/code/unwind_tables.h"
#include "runtime/walk_tables.h"

/* Start with the first two members, and the rest zeroed. */
struct table_builder {
	uint64_t start; /* of the code that the table is for; the rest is left out */
	uint64_t end;
	VEC(struct walk_row) rows;
	VEC(struct walk_rule) rules;
	struct map rule_numbers;
	VEC(struct table_span) spans; /* each has the rows of one function */
	size_t settled;		      /* how many of the spans are sorted, and do not overlap */
	uint64_t described;	      /* the size of all functions so far, overlaps included */
};

void table_builder_deinit(struct table_builder *builder);

/* Each of these adds rules for code that has none yet. Entries after a damaged one are left out. */
void table_add_frames(struct table_builder *builder, const struct frame_section *section);
/* For functions that are seen to begin by setting the frame pointer. */
void table_add_frame_pointers(struct table_builder *builder, const struct code_description *description,
			      const range_list *functions);

/* The caller frees either result. The second has only these rows, which must be in order and begin at 0. */
struct walk_table *table_finish(struct table_builder *builder);
struct walk_table *table_of_rows(const struct walk_row *rows, size_t count);
