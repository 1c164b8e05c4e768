#include "analyze/report/columns.h"

#include "analyze/output.h"

#define GAP 2
#define WIDTH_LIMIT 56 /* a wider cell pushes the rest of its own row aside */

void columns_deinit(struct columns *columns)
{
	buffer_deinit(&columns->text);
	vec_deinit(&columns->cells);
}

struct buffer *columns_cell(struct columns *columns, const char *colour)
{
	vec_push(&columns->cells,
		 (struct column_cell){ columns->text.size, columns->has_colour ? colour : NULL });
	return &columns->text;
}

void columns_headings(struct columns *columns, const char *headings)
{
	for (const char *at = headings; *at; at += *at == '\t') {
		size_t size = strcspn(at, "\t");
		output_bytes(columns_cell(columns, DIM), at, size);
		at += size;
	}
	columns_end_row(columns);
}

void columns_end_row(struct columns *columns)
{
	while (columns->cells.count % strlen(columns->sides))
		columns_cell(columns, NULL);
}

static size_t size_of(const struct columns *columns, size_t cell)
{
	size_t end =
		cell + 1 < columns->cells.count ? columns->cells.items[cell + 1].start : columns->text.size;
	return end - columns->cells.items[cell].start;
}

static size_t width_of(const struct columns *columns, size_t cell)
{
	size_t size = size_of(columns, cell);
	return size ? output_width(columns->text.bytes + columns->cells.items[cell].start, size) : 0;
}

static void print_cell(const struct columns *columns, size_t number, struct buffer *out)
{
	const struct column_cell *cell = &columns->cells.items[number];
	output_text(out, cell->colour ? cell->colour : "");
	output_bytes(out, columns->text.bytes + cell->start, size_of(columns, number));
	output_text(out, cell->colour ? PLAIN : "");
}

static void print_row(const struct columns *columns, size_t first, const size_t *widths, struct buffer *out)
{
	size_t printed = 0;
	size_t start = columns->indent;
	for (size_t column = 0; columns->sides[column]; column++) {
		size_t width = width_of(columns, first + column);
		size_t place =
			start +
			(columns->sides[column] == 'r' ? widths[column] - MIN(width, widths[column]) : 0);
		start += widths[column] ? widths[column] + GAP : 0;
		if (!width)
			continue;
		place = MAX(place, printed ? printed + GAP : 0);
		output_spaces(out, place - printed);
		print_cell(columns, first + column, out);
		printed = place + width;
	}
	output_text(out, "\n");
}

void columns_print(const struct columns *columns, struct buffer *out)
{
	size_t count = strlen(columns->sides);
	scoped_free size_t *widths = xalloc(count, sizeof(*widths));
	for (size_t first = 0; first < columns->cells.count; first += count) {
		for (size_t column = 0; column < count; column++)
			widths[column] =
				MAX(widths[column], MIN(width_of(columns, first + column), WIDTH_LIMIT));
	}
	for (size_t first = 0; first < columns->cells.count; first += count)
		print_row(columns, first, widths, out);
}
