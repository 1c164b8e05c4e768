/* sonde report: statistics of a trace. */
#include "analyze/output.h"
#include "analyze/page/page.h"
#include "analyze/report/report.h"
#include "cli/reading.h"
#include "cli/table_options.h"

struct reporting {
	struct reading reading;
	struct table_options options;
	bool is_json;
	const char *html_path;
	const char *output;
	struct report *report;
	struct table_writer writer;
	struct selection names; /* has the globs of --event */
};

/* Takes the globs of --event from the reading: calls are followed through the events that those and --filter
 * leave out, which keeps self time right. */
static void begin_reading(struct reporting *reporting, struct report *report)
{
	struct reading *reading = &reporting->reading;
	reporting->names.globs = reading->selection.globs;
	reading->selection.globs = (__typeof__(reading->selection.globs)){ 0 };
	reading_name_calls(reading);
	report_set_start(report, reading->start, reading->begin);
	uint64_t skipped = 0;
	ctf_for_each_trace(trace, reading->reader) {
		skipped += selection_has_host(&reading->selection, trace) ? trace->metadata.loads.skipped : 0;
		vec_for_each(class, &trace->metadata.events) {
			if (selection_has_host(&reading->selection, trace) &&
			    selection_has_name(&reporting->names, (*class)->name))
				report_mark_count(report, *class);
		}
	}
	report_set_skipped(report, skipped);
}

static inline bool is_selected(struct reporting *reporting, const struct ctf_event *event)
{
	return selection_has_source(&reporting->names, event) &&
	       selection_passes_filters(&reporting->reading.selection, event);
}

static void note_flaws(const struct reporting *reporting, struct report *report)
{
	const struct reading *reading = &reporting->reading;
	report_set_flaws(report, reading->damage_count, reading_gap_count(reading), reading->is_incomplete);
}

static void read_events(struct reporting *reporting)
{
	struct reading *reading = &reporting->reading;
	struct report *report = reporting->report;
	begin_reading(reporting, report);
	bool wants_all = !reading->instrumented && !reporting->names.globs.count &&
			 !reading->selection.pids.count && !reading->selection.filters.count;
	for (const struct ctf_event *event; (event = reading_next(reading));) {
		report_add(report, event, is_selected(reporting, event));
		for (size_t more = wants_all ? ctf_reader_more(reading->reader, reading->end, &event) : 0;
		     more; more--)
			report_add(report, event++, true);
	}
	note_flaws(reporting, report);
}

static struct error *make_tables(struct reporting *reporting)
{
	struct reading *reading = &reporting->reading;
	struct table_options *options = &reporting->options;
	struct table_writer *writer = &reporting->writer;
	if (reporting->html_path)
		return error_new(ERROR_USAGE, "--html and %s are both given; choose one",
				 table_options_own(options) ?: "--format");
	if (reporting->is_json && options->format && strcmp(options->format, "json") != 0)
		return error_new(ERROR_USAGE, "--json and --format are both given; choose one");
	options->format = reporting->is_json ? "json" : options->format;
	options->tables.is_filtered = reading->selection.filters.count || reading->selection.globs.count;
	TRY(table_options_apply(options, reporting->output, writer));
	TRY(tables_check(writer->tables, reading->reader));
	writer->skips_empty = true;
	if (writer->interval)
		reading_streams_to(reading, writer->descriptor);
	struct report *report = tables_report(writer->tables);
	begin_reading(reporting, report);
	int64_t last = reading->start;
	for (const struct ctf_event *event; (event = reading_next(reading));) {
		last = MAX(last, event->time);
		table_writer_begin(writer, event->time);
		if (event->time >= writer->next)
			note_flaws(reporting, report);
		TRY(table_writer_advance(writer, event->time));
		tables_add(writer->tables, event, is_selected(reporting, event));
	}
	table_writer_begin(writer, last);
	note_flaws(reporting, report);
	return table_writer_finish(writer, last);
}

static struct error *make_page(struct reporting *reporting)
{
	if (reporting->is_json)
		return error_new(ERROR_USAGE, "--json and --html are both given; choose one");
	scoped(page_destroy_at) struct page *page = NULL;
	TRY(page_create(reporting->html_path, reporting->report, reporting->reading.start, &page));
	read_events(reporting);
	return page_write(page);
}

static struct error *make_report(struct reporting *reporting, int argc, char **argv)
{
	const struct table_options *options = &reporting->options;
	const struct flag flags[] = {
		{ "json", 0, FLAG_SWITCH, .target = &reporting->is_json },
		{ "html", 0, FLAG_TEXT, .target = &reporting->html_path },
		{ "output", 'o', FLAG_TEXT, .target = &reporting->output },
		TABLE_FLAGS(&reporting->options),
		{ 0 },
	};
	TRY(reading_parse(&reporting->reading, &report_command, argc, argv, flags));
	TRY(reading_open(&reporting->reading));
	TRY(report_group_by(reporting->report, &options->tables.aggregation));
	bool wants_tree = !reporting->is_json && !reporting->html_path &&
			  report_groups_by_backtrace(reporting->report, reporting->reading.reader);
	if (options->format || table_options_own(options) || wants_tree)
		return make_tables(reporting);
	if (reporting->output)
		return error_new(ERROR_USAGE, "-o is for tables; add --format, or redirect the output");
	TRY(report_check(reporting->report, reporting->reading.reader));
	if (reporting->html_path)
		return make_page(reporting);
	read_events(reporting);
	scoped(buffer_deinit) struct buffer out = { 0 };
	struct report_style style = { output_wants_colour(STDOUT_FILENO),
				      options->has_top ? options->top : REPORT_DEFAULT_TOP };
	if (reporting->is_json)
		report_print_json(reporting->report, false, &out);
	else
		report_print_text(reporting->report, style, &out);
	return output_write(&out, STDOUT_FILENO) ? NULL : error_system("cannot print the report");
}

static int run(int argc, char **argv)
{
	struct reporting reporting = { .report = report_create(), .writer.descriptor = -1 };
	reading_init(&reporting.reading);
	struct error *error = make_report(&reporting, argc, argv);
	report_destroy(reporting.report);
	table_options_release(&reporting.writer);
	table_options_deinit(&reporting.options);
	selection_deinit(&reporting.names);
	return reading_finish(&reporting.reading, error);
}

const struct command report_command = {
	.name = "report",
	.summary = "counts, rates, and where the time went",
	.help = "Usage: sonde report [TRACE...] [OPTION...]\n\n"
		"Counts each event and its most frequent values. For each function and system call, gives\n"
		"the calls, total and self time, percentiles, a histogram, and the slowest "
		"calls.\n" READING_HELP_TRACE "\n"
		"      --json              one JSON document, with everything\n"
		"      --html FILE         a page with a timeline and a flame graph, which works "
		"offline\n" READING_HELP_OPTIONS "\nWith any of these but --by and --top, it writes the "
		"tables of 'sonde stat' instead:\n" TABLE_OPTIONS_HELP
		"  -o, --output FILE       write the tables to this file\n"
		"\nA damaged trace gives a report of what is intact, and the exit status 1.\n\n"
		"Examples:\n"
		"  sonde report\n"
		"  sonde report ./trace --event 'sqlite3_exec_*' --by sql\n"
		"  sonde report --by path --hist duration_ns\n"
		"  sonde report --html report.html\n"
		"  sonde report --json | jq '.functions[] | {name, calls, p99_ns}'\n",
	.run = run,
};
