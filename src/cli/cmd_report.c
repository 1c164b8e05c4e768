/* sonde report: statistics of a trace. */
#include "analyze/output.h"
#include "analyze/page/page.h"
#include "analyze/report/report.h"
#include "cli/reading.h"

struct reporting {
	struct reading reading;
	struct report *report;
	struct report_style style;
	bool is_json;
	const char *html_path;
};

static struct error *group_by(const struct flag *flag, const char *value)
{
	return report_group_by(flag->context, value);
}

/* Calls are followed through events that --event and --filter leave out, which keeps self time right. */
static void read_events(struct reading *reading, struct report *report)
{
	scoped(selection_deinit) struct selection names = { .globs = reading->selection.globs };
	reading->selection.globs = (__typeof__(names.globs)){ 0 };
	report_set_start(report, reading->start, reading->begin);
	bool wants_all =
		!names.globs.count && !reading->selection.pids.count && !reading->selection.filters.count;
	for (const struct ctf_event *event; (event = reading_next(reading));) {
		report_add(report, event,
			   selection_has_source(&names, event) &&
				   selection_passes_filters(&reading->selection, event));
		for (size_t more = wants_all ? ctf_reader_more(reading->reader, reading->end, &event) : 0;
		     more; more--)
			report_add(report, event++, true);
	}
	uint64_t gap_count = 0;
	ctf_for_each_trace(trace, reading->reader) {
		gap_count += trace->metadata.loads.gaps.count;
		vec_for_each(class, &trace->metadata.events) {
			if (selection_has_host(&reading->selection, trace) &&
			    selection_has_name(&names, (*class)->name))
				report_mark_count(report, *class);
		}
	}
	report_set_flaws(report, reading->damage_count, gap_count, reading->is_incomplete);
}

static struct error *make_page(struct reporting *reporting)
{
	if (reporting->is_json)
		return error_new(ERROR_USAGE, "--json and --html are both given; choose one");
	scoped(page_destroy_at) struct page *page = NULL;
	TRY(page_create(reporting->html_path, reporting->report, reporting->reading.start, &page));
	read_events(&reporting->reading, reporting->report);
	return page_write(page);
}

static struct error *make_report(struct reporting *reporting, int argc, char **argv)
{
	const struct flag flags[] = {
		{ "json", 0, FLAG_SWITCH, .target = &reporting->is_json },
		{ "html", 0, FLAG_TEXT, .target = &reporting->html_path },
		{ "by", 0, FLAG_TEXT, .then = group_by, reporting->report },
		{ "top", 0, FLAG_COUNT, .target = &reporting->style.top },
		{ 0 },
	};
	TRY(reading_parse(&reporting->reading, &report_command, argc, argv, flags));
	TRY(reading_open(&reporting->reading));
	TRY(report_check(reporting->report, reporting->reading.reader));
	if (reporting->html_path)
		return make_page(reporting);
	read_events(&reporting->reading, reporting->report);
	scoped(buffer_deinit) struct buffer out = { 0 };
	if (reporting->is_json)
		report_print_json(reporting->report, &out);
	else
		report_print_text(reporting->report, reporting->style, &out);
	return output_write(&out, STDOUT_FILENO) ? NULL : error_system("cannot print the report");
}

static int run(int argc, char **argv)
{
	struct reporting reporting = {
		.report = report_create(),
		.style = { output_wants_colour(STDOUT_FILENO), REPORT_DEFAULT_TOP },
	};
	reading_init(&reporting.reading);
	struct error *error = make_report(&reporting, argc, argv);
	report_destroy(reporting.report);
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
		"      --html FILE         a page with a timeline and a flame graph, which works offline\n"
		"      --by FIELD          group by a field, a context, pid, tid, cpu or host\n"
		"      --top N             details for N functions and events, and N groups of each "
		"(10)\n" READING_HELP_OPTIONS
		"\nA damaged trace gives a report of what is intact, and the exit status 1.\n\n"
		"Examples:\n"
		"  sonde report\n"
		"  sonde report ./trace --event 'sqlite3_exec_*' --by sql\n"
		"  sonde report --html report.html\n"
		"  sonde report --json | jq '.functions[] | {name, calls, p99_ns}'\n",
	.run = run,
};
