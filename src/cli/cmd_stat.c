/* sonde stat: counts, sums and histograms, in place of events. */
#include "analyze/stat/live.h"
#include "base/quantity.h"
#include "cli/recording.h"
#include "cli/stat_fields.h"

#define FLUSH_PERIOD (10 * MILLISECOND)

static struct error *prepare(int argc, char **argv, struct request *request, struct table_writer *writer)
{
	TRY(request_parse(&stat_command, argc, argv, request));
	if (request->is_summary)
		return error_new(ERROR_USAGE, "--summary is for 'sonde trace'; leave it out");
	if (request->session.recorder.mode == CHANNEL_OVERWRITE)
		return error_new(ERROR_USAGE,
				 "--overwrite is for 'sonde record'; 'sonde stat' keeps no events");
	TRY(stat_fields_settle(request));
	request->session.recorder.flush_period = FLUSH_PERIOD;
	request->session.recorder.aggregation = &request->table.tables.aggregation;
	request->table.tables.takes_rows = true;
	return table_options_apply(&request->table, request->output, writer);
}

static int run(int argc, char **argv)
{
	scoped(request_deinit) struct request request = { 0 };
	scoped(table_options_release) struct table_writer writer = { .descriptor = -1 };
	if (error_report(prepare(argc, argv, &request, &writer)))
		return EXIT_SONDE_FAILED;
	struct recording_output output = { .discard = live_tables_discard };
	recording_output_live(&output, &request, live_tables_create(&writer, request.command));
	return recording_run(&request, &output);
}

const struct command stat_command = {
	.name = "stat",
	.summary = "count, sum and time hits, in a live table",
	.help = "Usage: sonde stat SOURCE... [OPTION...] (-p PID[,PID...] | -a | -- COMMAND...)\n\n"
		"Counts the hits of each source, until the program ends or you press Ctrl-C. A --function\n"
		"counts once a call, with the fields of its entry, retval and duration_ns. A terminal shows\n"
		"the table as it grows.\n\n" REQUEST_HELP_SOURCES "\nTables:\n" TABLE_OPTIONS_HELP
		"  -o, --output FILE       write to this file\n"
		"\nOptions:\n" REQUEST_HELP_OPTIONS "\nExamples:\n"
		"  sonde stat --function 'sqlite3_*' -p 4242\n"
		"  sonde stat --probe 'libc.so.6@malloc size=$arg1 $caller' --by caller --sum size -p 4242\n"
		"  sonde stat --function 'handle path' --by path --hist duration_ns --interval 1s -p 4242\n"
		"  sonde stat --syscall '*' --hist duration_ns -- make\n",
	.run = run,
	.takes_command = true,
};
