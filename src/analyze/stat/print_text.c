/* Tables for people: the rows first and the histograms after them, since a live panel may have room for no
 * more. */
#include "analyze/clock_face.h"
#include "analyze/output.h"
#include "analyze/report/columns.h"
#include "analyze/report/figures.h"
#include "analyze/stat/call_tree.h"
#include "analyze/stat/formats.h"

#define SHARE_WIDTH 10
#define HISTOGRAM_LIMIT 20

static void print_overview(const struct sheet *sheet, bool has_colour, struct buffer *out)
{
	uint64_t count = 0;
	vec_for_each(shown, &sheet->tables)
		count += shown_count(shown);
	if (sheet->is_interval) {
		clock_face_print(&(struct clock_face){ 0 }, out, sheet->until);
		out->size -= strlen("456789"); /* milliseconds are enough */
		output_text(out, "  ");
	}
	figure_counted(out, count, sheet->counts_open ? "open span" : "hit");
	if (sheet->until > sheet->from && !sheet->counts_open) {
		output_text(out, " in ");
		output_duration(out, sheet->until - sheet->from);
	}
	output_text(out, "; ");
	figure_flaws(out, &sheet->flaws, has_colour);
	output_text(out, "\n");
}

static void add_headings(struct columns *columns, const struct sheet *sheet)
{
	const struct grouping *grouping = sheet->grouping;
	output_text(columns_cell(columns, DIM), sheet->counts_open ? "Open" : "Count");
	for (size_t i = 0; i < grouping->measure_count; i++) {
		static const char *const names[] = { "sum", "min", "p50", "p99", "max" };
		const struct measured *measured = &grouping->measures[i];
		for (size_t part = !measured->is_summed;
		     part < (measured->has_histogram ? COUNT_OF(names) : 1); part++) {
			struct buffer *cell = columns_cell(columns, DIM);
			output_text(cell, names[part]);
			if (part == !measured->is_summed) {
				output_text(cell, " ");
				output_word(cell, measured->ref.name);
			}
		}
	}
	columns_end_row(columns);
}

static void add_number(struct columns *columns, const struct measured *measured,
		       const struct measure *measure, long double number)
{
	struct buffer *cell = columns_cell(
		columns, measure->count && measured_is_duration(measured) ? DURATION_COLOUR : NULL);
	if (measure->count)
		figure_number(cell, number, measured_is_duration(measured));
	else
		output_text(cell, "-");
}

static void add_figures(struct columns *columns, const struct grouping *grouping, const struct group *group,
			const char *mark)
{
	static const struct measure empty;
	struct buffer *cell = columns_cell(columns, NULL);
	output_text(cell, mark);
	figure_count(cell, group ? group->count : 0);
	for (size_t i = 0; i < grouping->measure_count; i++) {
		const struct measured *measured = &grouping->measures[i];
		const struct measure *measure = group ? &group->measures[i] : &empty;
		if (measured->is_summed)
			add_number(columns, measured, measure, measure_sum(measure));
		if (!measured->has_histogram)
			continue;
		scoped(distribution_deinit) struct distribution distribution = measure_distribution(measure);
		add_number(columns, measured, measure, distribution.min);
		add_number(columns, measured, measure, distribution.p50);
		add_number(columns, measured, measure, distribution.p99);
		add_number(columns, measured, measure, distribution.max);
	}
}

static void add_remarks(struct buffer *cell, const struct grouping *grouping, const struct shown_table *shown)
{
	size_t start = cell->size;
	const struct group *total = shown->all.rest;
	for (size_t i = 0; total && i < grouping->measure_count; i++) {
		scoped(buffer_deinit) struct buffer what = { 0 };
		output_text(&what, "without ");
		output_word(&what, grouping->measures[i].ref.name);
		if (shown_has_measure(shown, i))
			figure_remark(cell, start, total->count - total->measures[i].count,
				      buffer_text(&what));
	}
	figure_remark(cell, start, shown->table->unended, "never ended");
	figure_remark(cell, start, shown->table->unstarted, "ended with no start");
	figure_remark(cell, start, shown->table->untracked, "not followed");
}

struct rows {
	struct columns *columns;
	const struct grouping *grouping;
	const struct shown_table *shown;
	long double largest; /* the weight that gets the whole bar */
};

static void add_line(void *context, const struct tree_line *line)
{
	const struct rows *rows = context;
	struct columns *columns = rows->columns;
	if (line->total) {
		add_figures(columns, rows->grouping, line->total,
			    rows->shown->count_note ? "~"
			    : line->is_partial	    ? ">="
						    : "");
		struct buffer *bar = columns_cell(columns, STRING_COLOUR);
		for (int drawn = 0; drawn < SHARE_WIDTH && drawn * rows->largest < line->weight * SHARE_WIDTH;
		     drawn++)
			output_text(bar, "#");
	}
	for (size_t i = 1; !line->total && i < strlen(columns->sides); i++)
		columns_cell(columns, NULL);
	output_text(columns_cell(columns, NULL), line->text);
}

static void add_groups(struct rows *rows)
{
	const struct ranked_groups *ranked = &rows->shown->groups;
	const struct groups *groups = &rows->shown->table->groups;
	vec_for_each(group, &ranked->top) {
		scoped(buffer_deinit) struct buffer text = { 0 };
		output_text(&text, "  ");
		figure_key(&text, *group, rows->grouping, groups->declared);
		rows->largest = ranked->top.items[0]->weight;
		add_line(rows, &(struct tree_line){ buffer_text(&text), *group, (*group)->weight,
						    group_is_partial(groups, *group) });
	}
	if (ranked->rest)
		add_line(rows, &(struct tree_line){ "  other", .total = ranked->rest });
}

static void add_table(struct columns *columns, const struct sheet *sheet, const struct shown_table *shown)
{
	add_figures(columns, sheet->grouping, shown->all.rest, shown->count_note ? "~" : "");
	columns_cell(columns, NULL);
	struct buffer *cell = columns_cell(columns, NAME_COLOUR);
	output_word(cell, shown->table->name);
	scoped(buffer_deinit) struct buffer remarks = { 0 };
	add_remarks(&remarks, sheet->grouping, shown);
	if (remarks.size)
		buffer_format(cell, "%s  (%s)", columns->has_colour ? PLAIN DIM : "", buffer_text(&remarks));
	struct rows rows = { columns, sheet->grouping, shown, shown->all.rest_weight };
	if (call_tree_is_wanted(shown))
		call_tree_visit(sheet, shown, add_line, &rows);
	else if (shown_has_keys(shown))
		add_groups(&rows);
}

static void print_rows(const struct sheet *sheet, bool has_colour, struct buffer *out)
{
	const struct grouping *grouping = sheet->grouping;
	int numbers = 1;
	for (size_t i = 0; i < grouping->measure_count; i++)
		numbers += grouping->measures[i].is_summed + 4 * grouping->measures[i].has_histogram;
	scoped_free char *sides = xformat("%*sll", numbers, "");
	memset(sides, 'r', numbers);
	scoped(columns_deinit) struct columns columns = { .sides = sides, .has_colour = has_colour };
	add_headings(&columns, sheet);
	vec_for_each(shown, &sheet->tables)
		add_table(&columns, sheet, shown);
	output_text(out, "\n");
	columns_print(&columns, out);
	vec_for_each(shown, &sheet->tables) {
		if (shown->count_note)
			figure_count_note(out, shown->table->name, shown->count_note);
	}
}

/* Returns how many it printed. */
static size_t print_histograms(const struct sheet *sheet, const struct shown_table *shown,
			       const struct group *group, bool has_colour, struct buffer *out)
{
	size_t printed = 0;
	for (size_t i = 0; i < sheet->grouping->measure_count; i++) {
		const struct measured *measured = &sheet->grouping->measures[i];
		if (!measured->has_histogram || !group->measures[i].count)
			continue;
		output_text(out, has_colour ? "\n" NAME_COLOUR : "\n");
		output_word(out, measured->ref.name);
		output_text(out, " of ");
		output_word(out, shown->table->name);
		output_text(out, has_colour ? PLAIN : "");
		if (group != shown->all.rest) {
			output_text(out, " with ");
			figure_key(out, group, sheet->grouping, shown->table->groups.declared);
		}
		output_text(out, "\n");
		scoped(distribution_deinit) struct distribution distribution =
			measure_distribution(&group->measures[i]);
		figure_bars(out, &distribution.bars, measured_is_duration(measured), has_colour);
		printed++;
	}
	return printed;
}

void sheet_print_text(const struct sheet *sheet, bool has_colour, struct buffer *out)
{
	print_overview(sheet, has_colour, out);
	if (sheet->tables.count)
		print_rows(sheet, has_colour, out);
	size_t printed = 0;
	vec_for_each(shown, &sheet->tables) {
		if (shown->all.rest && printed < HISTOGRAM_LIMIT)
			printed += print_histograms(sheet, shown, shown->all.rest, has_colour, out);
	}
	vec_for_each(shown, &sheet->tables) {
		vec_for_each(group, &shown->groups.top) {
			if ((*group)->count < shown_count(shown) && !call_tree_is_wanted(shown) &&
			    printed < HISTOGRAM_LIMIT)
				printed += print_histograms(sheet, shown, *group, has_colour, out);
		}
	}
	output_text(out, sheet->is_interval ? "\n" : "");
}
