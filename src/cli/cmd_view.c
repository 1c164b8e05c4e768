#include "analyze/printer.h"
#include "cli/reading.h"

struct view {
	struct reading reading;
	struct printer printer;
	struct error *write_failure;
};

static struct error *take_format(const struct flag *flag, const char *value)
{
	return print_format_parse(value, flag->context);
}

static void flush_before_damage(void *context)
{
	struct view *view = context;
	if (!view->write_failure && !view->printer.last)
		view->write_failure = printer_flush(&view->printer);
}

static struct error *show(struct view *view, int argc, char **argv)
{
	struct reading *reading = &view->reading;
	const struct flag flags[] = {
		{ "format", 'f', FLAG_TEXT, .then = take_format, &view->printer.format },
		{ "last", 0, FLAG_COUNT, &view->printer.last, .then = flag_above_zero },
		{ "viewer", 0, FLAG_LACKING, .target = "run the viewer on the trace's folder" },
		{ 0 },
	};
	TRY(reading_parse(reading, &view_command, argc, argv, flags));
	TRY(reading_open(reading));
	reading_streams_to(reading, STDOUT_FILENO);
	reading->before_damage = flush_before_damage;
	reading->context = view;
	view->printer.start = reading->start;
	text_printer_tell_hosts(&view->printer.text, reading->reader);
	for (;;) {
		const struct ctf_event *event = reading_next(reading);
		if (view->write_failure)
			return view->write_failure;
		if (!event)
			return printer_flush(&view->printer);
		TRY(printer_add(&view->printer, event, selection_passes_filters(&reading->selection, event)));
	}
}

static int run(int argc, char **argv)
{
	struct view view = { 0 };
	reading_init(&view.reading);
	printer_init(&view.printer, STDOUT_FILENO, PRINT_TEXT);
	struct error *error = show(&view, argc, argv);
	printer_deinit(&view.printer);
	return reading_finish(&view.reading, error);
}

const struct command view_command = {
	.name = "view",
	.summary = "print the events of a trace",
	.help = "Usage: sonde view [TRACE...] [OPTION...]\n\n"
		"Prints every trace below each TRACE, merged by time.\n" READING_HELP_TRACE "\n"
		"  -f, --format text|json  lines for people (the default), or one JSON object per "
		"event\n"
		"      --last N            only the newest N of the events that are "
		"selected\n" READING_HELP_OPTIONS "\n"
		"Lost events are shown as 'sonde:lost' where they happened. A damaged trace gives what is\n"
		"intact, and the exit status 1.\n\n"
		"Examples:\n"
		"  sonde view\n"
		"  sonde view ./trace --event 'sqlite3_*_exit' --filter 'duration_ns > 1000000'\n"
		"  sonde view --format json | jq -r .fields.sql\n",
	.run = run,
};
