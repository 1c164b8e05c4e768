/* Lines up text in columns. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

struct table_cell {
	size_t start; /* in `text` */
	const char *colour;
};

/* Start with the first three members set, and the rest zeroed. */
struct table {
	const char *sides; /* 'l' or 'r' for each column */
	size_t indent;
	bool has_colour;
	struct buffer text;
	VEC(struct table_cell) cells;
};

void table_deinit(struct table *table);
/* Begins the next cell, and returns the buffer to append its escaped text to. `colour` may be NULL. */
struct buffer *table_cell(struct table *table, const char *colour);
/* Cells from texts that tabs separate. */
void table_headings(struct table *table, const char *headings);
/* Leaves the rest of the row empty. */
void table_end_row(struct table *table);
void table_print(const struct table *table, struct buffer *out);
