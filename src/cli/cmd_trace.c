/* sonde trace: prints events as they happen. */
#include <fcntl.h>

#include "analyze/report/summary.h"
#include "base/file.h"
#include "base/quantity.h"
#include "cli/recording.h"

#define FLUSH_PERIOD (10 * MILLISECOND)

static struct error *prepare(int argc, char **argv, struct request *request, enum print_format *format,
			     int *descriptor)
{
	TRY(request_parse(&trace_command, argc, argv, request));
	TRY(table_options_refuse(&request->table));
	TRY(print_format_parse(request->table.format ?: "text", format));
	if (request->table.tables.aggregation.key_count && !request->is_summary)
		return error_new(ERROR_USAGE, "--by groups a summary; add --summary");
	request->session.recorder.flush_period = FLUSH_PERIOD;
	if (request->output)
		return error_hint(error_prefix(file_open_private(request->output, true, descriptor),
					       "cannot write to %s", request->output),
				  "name another file with -o");
	*descriptor = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (*descriptor >= 0)
		return NULL;
	return error_hint(error_system("cannot write to standard output"), "name a file with -o");
}

static struct error *create_sinks(const struct request *request, enum print_format format, int descriptor,
				  struct recording_output *output)
{
	struct ctf_sink *first = NULL;
	if (request->is_summary) {
		struct summary_options options = { descriptor, format, &request->table.tables.aggregation,
						   .is_shared = request->command };
		TRY(live_summary_create(&options, &first));
		output->discard = live_summary_discard;
	} else {
		first = live_printer_create(descriptor, format);
	}
	recording_output_live(output, request, first);
	return NULL;
}

static int run(int argc, char **argv)
{
	scoped(request_deinit) struct request request = { 0 };
	scoped_close int descriptor = -1;
	struct recording_output output = { 0 };
	enum print_format format = PRINT_TEXT;
	if (error_report(prepare(argc, argv, &request, &format, &descriptor)) ||
	    error_report(create_sinks(&request, format, descriptor, &output)))
		return EXIT_SONDE_FAILED;
	return recording_run(&request, &output);
}

const struct command trace_command = {
	.name = "trace",
	.summary = "print events as they happen",
	.help = "Usage: sonde trace SOURCE... [OPTION...] (-p PID[,PID...] | -a | -- COMMAND...)\n\n"
		"Patches probes into the program and prints their events, until it ends or you press "
		"Ctrl-C.\n"
		"The command keeps its own input, output, signals and exit status; Sonde's own failure is "
		"125.\n\n" REQUEST_HELP_SOURCES "\nOptions:\n"
		"  -o, --output FILE    print to this file\n"
		"  --summary            statistics in place of events, as 'sonde report' gives them; live on "
		"a terminal\n"
		"  --by FIELD,...       group them by fields, contexts, pid, tid or cpu\n"
		"  --format text|json   json prints one object for each event\n" REQUEST_HELP_OPTIONS
		"\nExamples:\n"
		"  sonde trace --probe 'server.c:214 req->path status if status >= 500' -p 4242\n"
		"  sonde trace --function 'ngx_http_process_request if duration_ns > 5000000' -p nginx\n"
		"  sonde trace --summary --function 'sqlite3_*' -p 4242\n"
		"  sonde trace --syscall openat --kernel-event 'sched_process_*' -- make\n"
		"  sonde trace --function 'libc.so.6@getenv name=$arg1:string $retval:string' -- date\n",
	.run = run,
	.takes_command = true,
};
