/* A report for people: the tables first, since a live summary may have room for no more. */
#include <inttypes.h>

#include "analyze/output.h"
#include "analyze/report/columns.h"
#include "analyze/report/figures.h"
#include "analyze/report/state.h"
#include "analyze/text.h"
#include "base/quantity.h"

#define SHOWN_VALUE_COUNT 5

struct sheet {
	const struct report *report;
	const struct ranking *ranking;
	struct report_style style;
	struct buffer *out;
	bool has_estimates;
	const char *count_mark; /* what goes before the counts of the rows that are being added */
};

static struct columns new_table(const struct sheet *sheet, const char *sides, size_t indent)
{
	return (struct columns){ .sides = sides, .indent = indent, .has_colour = sheet->style.has_colour };
}

static void colour(const struct sheet *sheet, const char *code)
{
	output_text(sheet->out, sheet->style.has_colour ? code : "");
}

static void print_rate(const struct sheet *sheet, struct buffer *out, uint64_t count)
{
	static const char *const prefixes[] = { "", "k", "M", "G" };
	if (!sheet->ranking->span)
		return output_text(out, "-");
	double rate = (double)count * SECOND / (double)sheet->ranking->span;
	size_t prefix = 0;
	for (; rate >= 999.5 && prefix + 1 < COUNT_OF(prefixes); prefix++)
		rate /= 1000;
	buffer_format(out, "%.3g%s/s", rate, prefixes[prefix]);
}

static void print_elapsed(const struct sheet *sheet, struct buffer *out, int64_t time)
{
	buffer_format(out, "%.6fs", (double)(int64_t)((uint64_t)time - sheet->report->start) / SECOND);
}

static void print_heading(const struct sheet *sheet, const char *name)
{
	output_text(sheet->out, "\n");
	colour(sheet, NAME_COLOUR);
	output_word(sheet->out, name);
	colour(sheet, PLAIN);
	output_text(sheet->out, "\n");
}

static void print_overview(const struct sheet *sheet)
{
	const struct report *report = sheet->report;
	struct buffer *out = sheet->out;
	figure_counted(out, sheet->ranking->event_count, "event");
	if (sheet->ranking->span) {
		output_text(out, " in ");
		output_duration(out, sheet->ranking->span);
		output_text(out, ", ");
		print_rate(sheet, out, sheet->ranking->event_count);
	}
	output_text(out, "; ");
	figure_flaws(out, &report->flaws, sheet->style.has_colour);
	output_text(out, "\n");
}

static void add_marked_count(const struct sheet *sheet, struct columns *table, uint64_t count)
{
	struct buffer *cell = columns_cell(table, NULL);
	output_text(cell, sheet->count_mark);
	figure_count(cell, count);
}

static void add_count(const struct sheet *sheet, struct columns *table, uint64_t count)
{
	add_marked_count(sheet, table, count);
	print_rate(sheet, columns_cell(table, NULL), count);
}

static void add_time(struct columns *table, bool is_known, const char *mark, uint64_t time)
{
	struct buffer *cell = columns_cell(table, is_known ? DURATION_COLOUR : NULL);
	output_text(cell, is_known ? mark : "-");
	if (is_known)
		output_duration(cell, time);
}

static void add_timing(struct sheet *sheet, struct columns *table, const struct timing *timing)
{
	const struct histogram *durations = &timing->durations;
	bool is_estimate = durations->count && report_is_approximate(sheet->report, timing);
	sheet->has_estimates |= is_estimate;
	add_marked_count(sheet, table, timing_calls(timing));
	add_time(table, durations->count, is_estimate ? "~" : "", timing->total);
	add_time(table, durations->count, is_estimate ? "~" : "", timing->self);
	add_time(table, durations->count, "", histogram_percentile(durations, 50));
	add_time(table, durations->count, "", histogram_percentile(durations, 99));
	add_time(table, durations->count, "", durations->max);
}

static void add_group(struct sheet *sheet, struct columns *table, const struct groups *groups,
		      const struct group *group, bool is_rest)
{
	struct buffer *cell = columns_cell(table, NULL);
	output_text(cell, is_rest ? "  other" : "  ");
	if (!is_rest)
		figure_key(cell, group, &sheet->report->grouping, groups->declared);
	const char *usual_mark = sheet->count_mark;
	if (!is_rest && !*usual_mark && group_is_partial(groups, group))
		sheet->count_mark = ">=";
	if (group->timing)
		add_timing(sheet, table, group->timing);
	else
		add_count(sheet, table, group->count);
	sheet->count_mark = usual_mark;
	columns_end_row(table);
}

/* Adds a row for each of the top groups, and one row with the sum of the rest. */
static void add_groups(struct sheet *sheet, struct columns *table, const struct groups *groups,
		       const struct group_store *store)
{
	scoped(ranked_groups_deinit) struct ranked_groups ranked =
		groups_rank(groups, store, sheet->style.top);
	vec_for_each(group, &ranked.top)
		add_group(sheet, table, groups, *group, false);
	if (ranked.rest)
		add_group(sheet, table, groups, ranked.rest, true);
}

static void print_functions(struct sheet *sheet)
{
	scoped(columns_deinit) struct columns table = new_table(sheet, "lrrrrrrl", 0);
	columns_headings(&table, "Function\tCalls\tTotal\tSelf\tp50\tp99\tMax");
	vec_for_each(each, &sheet->ranking->functions) {
		const struct report_function *function = *each;
		output_word(columns_cell(&table, NAME_COLOUR), function->name);
		sheet->count_mark = function->count_note ? "~" : "";
		add_timing(sheet, &table, &function->timing);
		struct buffer *remarks = columns_cell(&table, DIM);
		size_t start = remarks->size;
		figure_remark(remarks, start, function->unwound, "unwound");
		figure_remark(remarks, start, function->timing.untimed - function->unwound, "untimed");
		figure_remark(remarks, start, function->unfinished, "unfinished");
		add_groups(sheet, &table, &function->groups, &sheet->report->function_store);
	}
	output_text(sheet->out, "\n");
	columns_print(&table, sheet->out);
	if (sheet->has_estimates)
		output_text(sheet->out,
			    "~ approximate: calls inside these were lost, left out, or hard to place\n");
	if (sheet->report->lacks_threads)
		output_text(
			sheet->out,
			"Calls cannot be timed without their threads: record with the context tid or vtid\n");
}

static void print_events(struct sheet *sheet)
{
	scoped(columns_deinit) struct columns table = new_table(sheet, "lrr", 0);
	columns_headings(&table, "Event\tCount\tRate");
	vec_for_each(event, &sheet->ranking->events) {
		output_word(columns_cell(&table, NAME_COLOUR), (*event)->name);
		sheet->count_mark = (*event)->count_note ? "~" : "";
		add_count(sheet, &table, (*event)->count);
		add_groups(sheet, &table, &(*event)->groups, &sheet->report->event_store);
	}
	output_text(sheet->out, "\n");
	columns_print(&table, sheet->out);
}

/* A function's entry and exit have the same note, which is printed once. */
static void print_count_notes(const struct sheet *sheet)
{
	scoped(map_deinit) struct map printed = { 0 };
	vec_for_each(each, &sheet->ranking->events) {
		const struct report_event *event = *each;
		if (!event->count_note)
			continue;
		const char *suffix = strrchr(event->name, '_');
		bool is_of_call = suffix && (!strcmp(suffix, "_entry") || !strcmp(suffix, "_exit"));
		scoped_free char *name = xstrndup(event->name, is_of_call ? (size_t)(suffix - event->name)
									  : strlen(event->name));
		if (map_get(&printed, hash_text(0, name)))
			continue;
		if (printed.count == MAX(sheet->style.top, REPORT_DEFAULT_TOP))
			return output_text(sheet->out, "~ more counts are approximate; --top N shows why\n");
		map_put(&printed, hash_text(0, name), true);
		figure_count_note(sheet->out, name, event->count_note);
	}
}

static void print_losses(const struct sheet *sheet)
{
	scoped(columns_deinit) struct columns table = new_table(sheet, "lrrrr", 0);
	columns_headings(&table, "Lost on\tCPU\tEvents\tFirst\tLast");
	vec_for_each(loss, &sheet->report->losses) {
		output_word(columns_cell(&table, NULL), loss->host ? loss->host : "-");
		buffer_format(columns_cell(&table, NULL), loss->cpu == CTF_UNKNOWN ? "-" : "%" PRId64,
			      loss->cpu);
		figure_count(columns_cell(&table, WARNING_COLOUR), loss->count);
		print_elapsed(sheet, columns_cell(&table, NULL), loss->first);
		print_elapsed(sheet, columns_cell(&table, NULL), loss->last);
	}
	output_text(sheet->out, "\n");
	columns_print(&table, sheet->out);
}

static void print_parts(const struct sheet *sheet, struct buffer *cell, const struct ended_call *call,
			const struct ctf_value *fields, enum call_part part)
{
	struct address_space space = ended_call_space(call, part, sheet->report->symbols);
	const char *separator = part == PART_RESULT ? "-> " : "";
	ctf_for_each_part(field, fields) {
		bool is_usual_end = fields == call->exit && field->field->kind == CTF_ENUM &&
				    !field->number && !strcmp(field->field->name, "end");
		if (is_usual_end || (fields == call->exit && ended_call_part(call, field) != part))
			continue;
		output_text(cell, separator);
		output_name(cell, field->field, ESCAPE_BARE);
		output_text(cell, "=");
		text_print_value(cell, field, &space);
		separator = " ";
	}
}

static void print_slowest(const struct sheet *sheet, const struct timing *timing)
{
	scoped(columns_deinit) struct columns table = new_table(sheet, "rrrll", 2);
	columns_headings(&table, "Slowest\tAt\tThread");
	for (const struct ended_call *call = timing->slowest; call < timing->slowest + timing->slow_count;
	     call++) {
		add_time(&table, true, "", call->duration);
		print_elapsed(sheet, columns_cell(&table, NULL), call->start);
		buffer_format(columns_cell(&table, NULL), call->tid == CTF_UNKNOWN ? "-" : "%" PRId64,
			      call->tid);
		const struct ctf_value *arguments = ended_call_arguments(call, sheet->report->flaws.lost);
		struct buffer *cell = columns_cell(&table, arguments ? NULL : WARNING_COLOUR);
		if (arguments)
			print_parts(sheet, cell, call, arguments, PART_ARGUMENT);
		else
			output_text(cell, "<arguments unknown>");
		cell = columns_cell(&table, NULL);
		if (call->exit)
			print_parts(sheet, cell, call, call->exit, PART_RESULT);
	}
	columns_print(&table, sheet->out);
}

static void add_spread(struct buffer *cell, const struct report_field *field)
{
	if (field->tally.forgotten)
		output_text(cell, "too many values to count each");
	else
		figure_counted(cell, field->tally.count, "value");
	figure_remark(cell, 0, field->missing, "missing");
}

static void add_values(struct columns *table, const struct report_field *field)
{
	struct tally_entry top[SHOWN_VALUE_COUNT];
	size_t count = tally_top(&field->tally, top, COUNT_OF(top));
	uint64_t total = tally_total(&field->tally) + field->missing;
	if (!total)
		return;
	output_word(columns_cell(table, NULL), field->name);
	if (field->tally.count > count && count && top[0].count == 1)
		count = 0;
	for (size_t i = 0; i < count; i++) {
		struct buffer *cell = columns_cell(table, NULL);
		output_text(cell, top[i].doubt ? ">=" : "");
		figure_count(cell, top[i].count);
		buffer_format(columns_cell(table, DIM), "%.1f%%",
			      100.0 * (double)top[i].count / (double)total);
		struct address_space space;
		struct ctf_value value = tally_value(&field->tally, &top[i], &space);
		text_print_value(columns_cell(table, NULL), &value, &space);
		output_text(cell, top[i].is_cut ? "..." : "");
		if (i + 1 == field->tally.count && !field->missing && !field->tally.forgotten)
			return;
		columns_cell(table, NULL);
	}
	columns_cell(table, NULL);
	columns_cell(table, NULL);
	output_text(columns_cell(table, DIM), "(");
	add_spread(&table->text, field);
	output_text(&table->text, ")");
}

static void print_values(const struct sheet *sheet, const struct report_event *event)
{
	scoped(columns_deinit) struct columns table = new_table(sheet, "lrrl", 2);
	vec_for_each(field, &event->fields.all)
		add_values(&table, *field);
	if (!table.cells.count)
		return;
	print_heading(sheet, event->name);
	columns_print(&table, sheet->out);
}

static void print_details(const struct sheet *sheet)
{
	const struct ranking *ranking = sheet->ranking;
	for (size_t i = 0; i < MIN(ranking->functions.count, sheet->style.top); i++) {
		const struct report_function *function = ranking->functions.items[i];
		if (!function->timing.slow_count)
			continue;
		print_heading(sheet, function->name);
		scoped_vec bar_list bars = histogram_bars(&function->timing.durations);
		figure_bars(sheet->out, &bars, true, sheet->style.has_colour);
		print_slowest(sheet, &function->timing);
	}
	for (size_t i = 0; i < MIN(ranking->events.count, sheet->style.top); i++)
		print_values(sheet, ranking->events.items[i]);
	if (sheet->style.top && MAX(ranking->functions.count, ranking->events.count) > sheet->style.top)
		buffer_format(sheet->out, "\nDetails are of the first %zu; --top N shows more.\n",
			      sheet->style.top);
}

void report_print_text(const struct report *report, struct report_style style, struct buffer *out)
{
	scoped(ranking_deinit) struct ranking ranking = report_rank(report);
	struct sheet sheet = { report, &ranking, style, out, false, "" };
	print_overview(&sheet);
	if (ranking.functions.count)
		print_functions(&sheet);
	if (ranking.events.count)
		print_events(&sheet);
	print_count_notes(&sheet);
	if (report->losses.count)
		print_losses(&sheet);
	print_details(&sheet);
}
