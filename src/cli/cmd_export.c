#include <string.h>
#include <sys/stat.h>

#include "analyze/export/exporter.h"
#include "base/file.h"
#include "cli/export_clickhouse.h"
#include "cli/reading.h"

static const struct format {
	const char *name;
	bool is_clickhouse; /* it has options of its own, --to among them, and its file is text */
	struct error *(*create)(const struct export_request *request, struct exporter **exporter);
} formats[] = {
	{ "perfetto", false, perfetto_exporter_create },
	{ "clickhouse", true, clickhouse_exporter_create },
};

struct job {
	struct reading reading;
	const struct format *format;
	const char *path;
	const char *url;
	struct clickhouse_options clickhouse;
};

static struct error *choose_format(struct job *job, const char *name)
{
	scoped(buffer_deinit) struct buffer names = { 0 };
	for (job->format = formats; job->format < formats + COUNT_OF(formats); job->format++) {
		if (name && !strcmp(job->format->name, name))
			return NULL;
		buffer_format(&names, "%s%s", names.size ? " or " : "", job->format->name);
	}
	if (!name)
		return error_new(ERROR_USAGE, "no format is given; use --format %s", buffer_text(&names));
	return error_new(ERROR_USAGE, "unknown format '%s'; use %s", name, buffer_text(&names));
}

static struct error *check_destination(const struct job *job)
{
	if (job->format->is_clickhouse)
		return !job->url != !job->path
			       ? NULL
			       : error_new(ERROR_USAGE,
					   "--format clickhouse needs either --to URL or -o FILE");
	if (!job->path || job->url)
		return error_new(ERROR_USAGE, "--format %s needs -o FILE%s", job->format->name,
				 job->url ? ", and no --to" : "");
	if (job->clickhouse.first_given)
		return error_new(ERROR_USAGE, "--%s is only for --format clickhouse",
				 job->clickhouse.first_given);
	return NULL;
}

static struct error *parse_options(struct job *job, int argc, char **argv)
{
	static const struct option options[] = {
		READING_OPTIONS,
		CLICKHOUSE_OPTIONS,
		{ "format", required_argument, NULL, 'f' },
		{ "output", required_argument, NULL, 'o' },
		{ "to", required_argument, NULL, 'T' },
		{ 0 },
	};
	const char *format = NULL;
	for (;;) {
		int option;
		TRY(options_next(&export_command, argc, argv, READING_LETTERS "f:o:", options, &option));
		if (option == -1)
			break;
		if (option == 'f')
			format = optarg;
		else if (option == 'o' || option == 'T')
			*(option == 'o' ? &job->path : &job->url) = optarg;
		else if (is_clickhouse_option(option))
			TRY(clickhouse_option(&job->clickhouse, option));
		else
			TRY(reading_option(&job->reading, option));
	}
	TRY(choose_format(job, format));
	return check_destination(job);
}

static struct error *export_events(struct job *job, int descriptor)
{
	struct reading *reading = &job->reading;
	struct export_request request = { reading->reader, descriptor, job->url ? job->url : job->path,
					  reading->selection.globs.count, &job->clickhouse };
	struct exporter *exporter;
	TRY(job->format->create(&request, &exporter));
	struct error *error = NULL;
	for (const struct ctf_event *event; !error && (event = reading_next(reading));)
		error = exporter->add(exporter, event, selection_passes_filters(&reading->selection, event));
	if (!error)
		error = exporter->finish(exporter);
	exporter->destroy(exporter);
	return error;
}

/* CTF takes every file beside the metadata for a stream. */
static struct error *check_outside_traces(const char *path)
{
	scoped_free char *folder = path_folder(path);
	scoped_free char *metadata = xformat("%s/" CTF_METADATA_FILE, folder);
	struct stat status;
	if (stat(metadata, &status) || !S_ISREG(status.st_mode))
		return NULL;
	return error_new(ERROR_USAGE, "%s would lie in a trace, and damage it; choose another folder", path);
}

static struct error *export_to_file(struct job *job)
{
	bool is_stdout = !strcmp(job->path, "-");
	scoped_close int file = -1;
	if (!is_stdout) {
		TRY(check_outside_traces(job->path));
		TRY(error_prefix(file_open_private(job->path, true, &file), "cannot create %s", job->path));
	} else if ((file = dup(STDOUT_FILENO)) < 0) {
		return error_system("cannot write to standard output");
	}
	if (isatty(file) && !job->format->is_clickhouse)
		return error_new(ERROR_USAGE, "--format %s is not for a terminal; use -o FILE",
				 job->format->name);
	if (is_stdout)
		reading_streams_to(&job->reading, file);
	struct error *error = export_events(job, file);
	if (!error && close(take_descriptor(&file)))
		error = error_system("cannot write %s", job->path);
	/* Remove a partial file, which could be mistaken for a whole one. */
	struct stat status;
	if (error && !is_stdout && !lstat(job->path, &status) && S_ISREG(status.st_mode))
		unlink(job->path);
	return error;
}

static struct error *export_traces(struct job *job, int argc, char **argv)
{
	TRY(parse_options(job, argc, argv));
	if (!job->clickhouse.is_schema_only)
		TRY(reading_open(&job->reading, argc - optind, argv + optind));
	if (job->url && job->reading.progress.label)
		job->reading.progress.label = "loading the rows";
	return job->url ? export_events(job, -1) : export_to_file(job);
}

static int run(int argc, char **argv)
{
	struct job job = { 0 };
	reading_init(&job.reading);
	return reading_finish(&job.reading, export_traces(&job, argc, argv));
}

const struct command export_command = {
	.name = "export",
	.summary = "convert a trace for another tool",
	.help = "Usage: sonde export [TRACE...] --format perfetto -o FILE [OPTION...]\n"
		"       sonde export [TRACE...] --format clickhouse (--to URL | -o FILE) [OPTION...]\n\n"
		"Converts every trace below each TRACE, merged by time.\n" READING_HELP_TRACE "\n"
		"  -f, --format perfetto   Perfetto's own format: calls, events, threads and scheduling\n"
		"  -f, --format clickhouse a row for each event, in a server's table or tab-separated\n"
		"  -o, --output FILE       the file to write; '-' is the standard "
		"output\n" READING_HELP_OPTIONS "\n" CLICKHOUSE_HELP_OPTIONS "\n"
		"A damaged trace gives what is intact, and the exit status 1.\n\n"
		"Examples:\n"
		"  sonde export --format perfetto -o shop.pftrace\n"
		"  sonde export ./trace -f perfetto -o slow.pftrace --filter 'duration_ns > 1000000'\n"
		"  sonde export ./traces -f clickhouse --to http://localhost:8123\n",
	.run = run,
};
