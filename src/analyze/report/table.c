#include "analyze/report/table.h"

#include "analyze/output.h"

#define GAP 2
#define WIDTH_LIMIT 56 /* a wider cell pushes the rest of its own row aside */

void table_deinit(struct table *table)
{
	buffer_deinit(&table->text);
	vec_deinit(&table->cells);
}

struct buffer *table_cell(struct table *table, const char *colour)
{
	vec_push(&table->cells, (struct table_cell){ table->text.size, table->has_colour ? colour : NULL });
	return &table->text;
}

void table_headings(struct table *table, const char *headings)
{
	for (const char *at = headings; *at; at += *at == '\t') {
		size_t size = strcspn(at, "\t");
		output_bytes(table_cell(table, DIM), at, size);
		at += size;
	}
	table_end_row(table);
}

void table_end_row(struct table *table)
{
	while (table->cells.count % strlen(table->sides))
		table_cell(table, NULL);
}

static size_t size_of(const struct table *table, size_t cell)
{
	size_t end = cell + 1 < table->cells.count ? table->cells.items[cell + 1].start : table->text.size;
	return end - table->cells.items[cell].start;
}

static size_t width_of(const struct table *table, size_t cell)
{
	size_t size = size_of(table, cell);
	return size ? output_width(table->text.bytes + table->cells.items[cell].start, size) : 0;
}

static void print_cell(const struct table *table, size_t number, struct buffer *out)
{
	const struct table_cell *cell = &table->cells.items[number];
	output_text(out, cell->colour ? cell->colour : "");
	output_bytes(out, table->text.bytes + cell->start, size_of(table, number));
	output_text(out, cell->colour ? PLAIN : "");
}

static void print_row(const struct table *table, size_t first, const size_t *widths, struct buffer *out)
{
	size_t printed = 0;
	size_t start = table->indent;
	for (size_t column = 0; table->sides[column]; column++) {
		size_t width = width_of(table, first + column);
		size_t place =
			start +
			(table->sides[column] == 'r' ? widths[column] - MIN(width, widths[column]) : 0);
		start += widths[column] ? widths[column] + GAP : 0;
		if (!width)
			continue;
		place = MAX(place, printed ? printed + GAP : 0);
		output_spaces(out, place - printed);
		print_cell(table, first + column, out);
		printed = place + width;
	}
	output_text(out, "\n");
}

void table_print(const struct table *table, struct buffer *out)
{
	size_t columns = strlen(table->sides);
	scoped_free size_t *widths = xalloc(columns, sizeof(*widths));
	for (size_t first = 0; first < table->cells.count; first += columns) {
		for (size_t column = 0; column < columns; column++)
			widths[column] =
				MAX(widths[column], MIN(width_of(table, first + column), WIDTH_LIMIT));
	}
	for (size_t first = 0; first < table->cells.count; first += columns)
		print_row(table, first, widths, out);
}
