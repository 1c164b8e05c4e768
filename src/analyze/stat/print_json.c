/* Tables as one line of JSON. */
#include <math.h>

#include "analyze/output.h"
#include "analyze/report/document.h"
#include "analyze/stat/formats.h"

#define FORMAT_VERSION 1

static void print_integer(struct buffer *out, unsigned __int128 number)
{
	if (number >= 10)
		print_integer(out, number / 10);
	output_unsigned(out, number % 10);
}

void format_number(struct buffer *out, long double number)
{
	if (number == floorl(number) && fabsl(number) <= 0x1p64L)
		buffer_format(out, "%.0Lf", number + 0);
	else if (isfinite((double)number))
		output_float(out, (double)number, 64);
	else
		buffer_format(out, "%.17Lg", number);
}

void format_sum(struct buffer *out, const struct measure *measure)
{
	if (measure->has_reals)
		return format_number(out, measure_sum(measure));
	output_text(out, measure->integer_sum < 0 ? "-" : "");
	print_integer(out, measure->integer_sum < 0 ? -measure->integer_sum : measure->integer_sum);
}

static void put_number(struct buffer *out, const char *key, bool is_known, long double number)
{
	if (!is_known)
		return document_raw(out, key, "null");
	document_begin(out, key, "");
	format_number(out, number);
	output_text(out, ",");
}

static void put_sum(struct buffer *out, const char *key, const struct measure *measure)
{
	document_begin(out, key, "");
	format_sum(out, measure);
	output_text(out, ",");
}

static void put_histogram(struct buffer *out, const char *key, const struct measure *measure)
{
	scoped(distribution_deinit) struct distribution distribution = measure_distribution(measure);
	document_begin(out, key, "{");
	document_count(out, "count", measure->count);
	put_sum(out, "sum", measure);
	put_number(out, "min", measure->count, distribution.min);
	put_number(out, "max", measure->count, distribution.max);
	put_number(out, "p50", measure->count, distribution.p50);
	put_number(out, "p90", measure->count, distribution.p90);
	put_number(out, "p99", measure->count, distribution.p99);
	document_begin(out, "bars", "[");
	vec_for_each(bar, &distribution.bars) {
		document_begin(out, NULL, "{");
		put_number(out, "from", true, bar->from);
		put_number(out, "below", true, bar->below);
		document_count(out, "count", bar->count);
		document_end(out, "}");
	}
	document_end(out, "]");
	document_end(out, "}");
}

static void put_measures(struct buffer *out, const struct grouping *grouping, const struct shown_table *shown,
			 const struct group *group)
{
	scoped(buffer_deinit) struct buffer sums = { 0 };
	scoped(buffer_deinit) struct buffer histograms = { 0 };
	scoped(buffer_deinit) struct buffer missing = { 0 };
	for (size_t i = 0; i < grouping->measure_count; i++) {
		const struct measured *measured = &grouping->measures[i];
		const struct measure *measure = &group->measures[i];
		if (!shown_has_measure(shown, i))
			continue;
		if (measured->is_summed)
			put_sum(&sums, measured->ref.name, measure);
		if (measured->has_histogram)
			put_histogram(&histograms, measured->ref.name, measure);
		if (measure->count < group->count)
			document_count(&missing, measured->ref.name, group->count - measure->count);
	}
	document_gathered(out, "sum", &sums);
	document_gathered(out, "hist", &histograms);
	document_gathered(out, "missing", &missing);
}

static void put_table(struct buffer *out, const struct grouping *grouping, const struct shown_table *shown)
{
	const struct stat_table *table = shown->table;
	document_begin(out, NULL, "{");
	document_text(out, "name", table->name);
	document_count(out, "count", shown_count(shown));
	document_count_note(out, shown->count_note);
	document_count(out, "other", shown->groups.rest ? shown->groups.rest->count : 0);
	if (table->is_span) {
		document_count(out, "unstarted", table->unstarted);
		document_count(out, "unended", table->unended);
		document_count(out, "untracked", table->untracked);
	}
	if (shown->all.rest)
		put_measures(out, grouping, shown, shown->all.rest);
	document_begin(out, "groups", "[");
	vec_for_each(group, &shown->groups.top) {
		document_begin(out, NULL, "{");
		document_key(out, *group, grouping, table->groups.declared);
		document_count(out, "count", (*group)->count);
		if (group_is_partial(&table->groups, *group))
			document_bool(out, "partial", true);
		put_measures(out, grouping, shown, *group);
		document_end(out, "}");
	}
	document_end(out, "]");
	document_end(out, "}");
}

void sheet_print_json(const struct sheet *sheet, struct buffer *out)
{
	document_begin(out, NULL, "{");
	document_count(out, "version", FORMAT_VERSION);
	if (sheet->is_interval) {
		document_time(out, "time", sheet->until);
		document_count(out, "interval_ns", sheet->until - sheet->from);
	}
	document_flaws(out, &sheet->flaws);
	document_begin(out, "events", "[");
	vec_for_each(shown, &sheet->tables)
		put_table(out, sheet->grouping, shown);
	document_end(out, "]");
	document_finish(out);
}
