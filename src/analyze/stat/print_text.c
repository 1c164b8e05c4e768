/* Tables for people: the rows first and the histograms after them, since a live panel may have room for no
 * more. */
#include "analyze/clock_face.h"
#include "analyze/output.h"
#include "analyze/report/columns.h"
#include "analyze/report/figures.h"
#include "analyze/stat/formats.h"

#define SHARE_WIDTH 20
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
	columns_cell(columns, NULL);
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

static void add_share(struct columns *columns, long double weight, long double largest)
{
	struct buffer *cell = columns_cell(columns, STRING_COLOUR);
	for (int drawn = 0; drawn < SHARE_WIDTH && drawn * largest < weight * SHARE_WIDTH; drawn++)
		output_text(cell, "#");
}

static void add_table(struct columns *columns, const struct grouping *grouping,
		      const struct shown_table *shown)
{
	const struct groups *groups = &shown->table->groups;
	const char *mark = shown->count_note ? "~" : "";
	output_word(columns_cell(columns, NAME_COLOUR), shown->table->name);
	add_figures(columns, grouping, shown->all.rest, mark);
	add_remarks(columns_cell(columns, DIM), grouping, shown);
	if (!shown_has_keys(shown))
		return;
	vec_for_each(group, &shown->groups.top) {
		struct buffer *cell = columns_cell(columns, NULL);
		output_text(cell, "  ");
		figure_key(cell, *group, grouping, groups->declared);
		add_figures(columns, grouping, *group,
			    !*mark && group_is_partial(groups, *group) ? ">=" : mark);
		add_share(columns, (*group)->weight, shown->groups.top.items[0]->weight);
	}
	if (!shown->groups.rest)
		return;
	output_text(columns_cell(columns, NULL), "  other");
	add_figures(columns, grouping, shown->groups.rest, mark);
	columns_end_row(columns);
}

static void print_rows(const struct sheet *sheet, bool has_colour, struct buffer *out)
{
	const struct grouping *grouping = sheet->grouping;
	int numbers = 1;
	for (size_t i = 0; i < grouping->measure_count; i++)
		numbers += grouping->measures[i].is_summed + 4 * grouping->measures[i].has_histogram;
	scoped_free char *sides = xformat("l%*sl", numbers, "");
	memset(sides + 1, 'r', numbers);
	scoped(columns_deinit) struct columns columns = { .sides = sides, .has_colour = has_colour };
	add_headings(&columns, sheet);
	vec_for_each(shown, &sheet->tables)
		add_table(&columns, grouping, shown);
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
			if ((*group)->count < shown_count(shown) && printed < HISTOGRAM_LIMIT)
				printed += print_histograms(sheet, shown, *group, has_colour, out);
		}
	}
	output_text(out, sheet->is_interval ? "\n" : "");
}
