#include "analyze/report/figures.h"

#include <math.h>

#include "analyze/output.h"
#include "analyze/report/columns.h"

#define BAR_WIDTH 40

void figure_count(struct buffer *out, unsigned __int128 count)
{
	if (count < 1000)
		return output_unsigned(out, count);
	figure_count(out, count / 1000);
	buffer_format(out, ",%03u", (unsigned)(count % 1000));
}

void figure_counted(struct buffer *out, uint64_t count, const char *noun)
{
	figure_count(out, count);
	buffer_format(out, " %s%s", noun, count == 1 ? "" : "s");
}

void figure_number(struct buffer *out, long double number, bool is_duration)
{
	long double size = fabsl(number);
	output_text(out, number < 0 ? "-" : "");
	if (size != floorl(size) || size > 0x1p64L)
		buffer_format(out, "%.6Lg%s", size, is_duration ? "ns" : "");
	else if (is_duration)
		output_duration(out, (uint64_t)MIN(size, (long double)UINT64_MAX));
	else
		figure_count(out, (unsigned __int128)size);
}

void figure_key(struct buffer *out, const struct group *group, const struct grouping *grouping,
		unsigned declared)
{
	const char *separator = "";
	for (size_t i = 0; i < grouping->key_count; i++) {
		if (!(declared & KEY_BIT(i)))
			continue;
		output_text(out, separator);
		output_word(out, grouping->keys[i].name);
		buffer_format(out, "=%s", group->keys[i] ? group->keys[i]->text : "<missing>");
		separator = " ";
	}
}

void figure_bars(struct buffer *out, const bar_list *bars, bool is_duration, bool has_colour)
{
	scoped(columns_deinit) struct columns table = { "rlrrl", 2, has_colour, { 0 }, { 0 } };
	const char *colour = is_duration ? DURATION_COLOUR : NULL;
	uint64_t largest = 0;
	vec_for_each(bar, bars)
		largest = MAX(largest, bar->count);
	vec_for_each(bar, bars) {
		figure_number(columns_cell(&table, colour), bar->from, is_duration);
		/* A run of empty bars is one row. The last bar is never empty. */
		while (!bar[0].count && !bar[1].count)
			bar++;
		output_text(columns_cell(&table, DIM), "to");
		figure_number(columns_cell(&table, colour), bar->below, is_duration);
		figure_count(columns_cell(&table, NULL), bar->count);
		struct buffer *cell = columns_cell(&table, STRING_COLOUR);
		for (uint64_t drawn = 0; drawn * largest < bar->count * BAR_WIDTH; drawn++)
			output_text(cell, "#");
	}
	columns_print(&table, out);
}

void figure_remark(struct buffer *out, size_t start, uint64_t count, const char *what)
{
	if (!count)
		return;
	output_text(out, out->size > start ? ", " : "");
	figure_count(out, count);
	buffer_format(out, " %s", what);
}

void figure_flaws(struct buffer *out, const struct report_flaws *flaws, bool has_colour)
{
	bool is_doubtful = flaws->lost || flaws->damage_count || flaws->gap_count || flaws->is_incomplete;
	output_text(out, has_colour && is_doubtful ? WARNING_COLOUR : "");
	if (flaws->gap_count)
		output_text(out, flaws->lost ? "at least " : "an unknown number");
	if (flaws->lost || !flaws->gap_count)
		figure_count(out, flaws->lost);
	output_text(out, " lost");
	if (flaws->skipped) {
		output_text(out, ", ");
		figure_count(out, flaws->skipped);
		output_text(out, " skipped");
	}
	output_text(out, flaws->damage_count ? "; the trace is damaged" : "");
	output_text(out, flaws->is_incomplete ? "; the trace is incomplete" : "");
	output_text(out, has_colour ? PLAIN : "");
}

void figure_count_note(struct buffer *out, const char *name, const char *note)
{
	output_text(out, "~ the count of ");
	output_word(out, name);
	output_text(out, " is approximate: ");
	output_word(out, note);
	output_text(out, "\n");
}
