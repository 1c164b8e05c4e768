/* Lines up text in columns. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

struct column_cell {
	size_t start; /* in `text` */
	const char *colour;
};

/* Start with the first three members set, and the rest zeroed. */
struct columns {
	const char *sides; /* 'l' or 'r' for each column */
	size_t indent;
	bool has_colour;
	struct buffer text;
	VEC(struct column_cell) cells;
};

void columns_deinit(struct columns *columns);
/* Begins the next cell, and returns the buffer to append its escaped text to. `colour` may be NULL. */
struct buffer *columns_cell(struct columns *columns, const char *colour);
/* Cells from texts that tabs separate. */
void columns_headings(struct columns *columns, const char *headings);
/* Leaves the rest of the row empty. */
void columns_end_row(struct columns *columns);
void columns_print(const struct columns *columns, struct buffer *out);
