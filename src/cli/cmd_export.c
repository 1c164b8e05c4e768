#include <string.h>
#include <sys/stat.h>

#include "analyze/export/clickhouse/clickhouse.h"
#include "base/file.h"
#include "base/quantity.h"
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
	const char *first_for_clickhouse; /* the first option that was given, of those that only it has */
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
	if (job->first_for_clickhouse)
		return error_new(ERROR_USAGE, "--%s is only for --format clickhouse",
				 job->first_for_clickhouse);
	return NULL;
}

static struct error *check_for_clickhouse(const struct flag *flag, const char *value)
{
	struct job *job = flag->context;
	job->first_for_clickhouse = job->first_for_clickhouse ?: flag->name;
	if (flag->kind == FLAG_TEXT && !*value)
		return error_new(ERROR_USAGE, "--%s: needs a name that is not empty", flag->name);
	if ((flag->kind == FLAG_COUNT || flag->kind == FLAG_DURATION) && !*(uint64_t *)flag->target)
		return error_new(ERROR_USAGE, "--%s: must be more than 0", flag->name);
	return NULL;
}

static struct error *parse_options(struct job *job, int argc, char **argv)
{
	struct clickhouse_options *clickhouse = &job->clickhouse;
	const char *format = NULL;
	const struct flag flags[] = {
		{ "database", 0, FLAG_TEXT, &clickhouse->schema.database, .then = check_for_clickhouse, job },
		{ "table", 0, FLAG_TEXT, &clickhouse->schema.table, .then = check_for_clickhouse, job },
		{ "cluster", 0, FLAG_TEXT, &clickhouse->schema.cluster, .then = check_for_clickhouse, job },
		{ "credentials", 0, FLAG_TEXT, &clickhouse->credentials, .then = check_for_clickhouse, job },
		{ "batch-size", 0, FLAG_COUNT, &clickhouse->batch_size, .then = check_for_clickhouse, job },
		{ "timeout", 0, FLAG_DURATION, &clickhouse->timeout, .then = check_for_clickhouse, job },
		{ "schema-only", 0, FLAG_SWITCH, &clickhouse->is_schema_only, .then = check_for_clickhouse,
		  job },
		{ "format", 'f', FLAG_TEXT, .target = &format },
		{ "output", 'o', FLAG_TEXT, .target = &job->path },
		{ "to", 0, FLAG_TEXT, .target = &job->url },
		{ 0 },
	};
	TRY(reading_parse(&job->reading, &export_command, argc, argv, flags));
	TRY(choose_format(job, format));
	return check_destination(job);
}

static struct error *export_events(struct job *job, int descriptor)
{
	struct reading *reading = &job->reading;
	struct export_request request = { reading->reader, descriptor, job->url ? job->url : job->path,
					  reading->selection.globs.count, &job->clickhouse };
	struct exporter *exporter;
	if (!job->format->is_clickhouse)
		reading_name_calls(reading);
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

/* Rows carry their count note, but a query may overlook it, and an event that was never hit has no row. */
static void tell_of_count_notes(const struct reading *reading)
{
	scoped(map_deinit) struct map told = { 0 };
	ctf_for_each_trace(trace, reading->reader) {
		vec_for_each(each, &trace->metadata.events) {
			const struct ctf_event_class *class = *each;
			if (!class->count_note || map_get(&told, hash_text(0, class->name)) ||
			    !selection_has_name(&reading->selection, class->name))
				continue;
			map_put(&told, hash_text(0, class->name), true);
			say("the count of %s is approximate: %s", class->name, class->count_note);
		}
	}
}

static struct error *export_traces(struct job *job, int argc, char **argv)
{
	TRY(parse_options(job, argc, argv));
	if (!job->clickhouse.is_schema_only)
		TRY(reading_open(&job->reading));
	if (!job->clickhouse.is_schema_only && job->format->is_clickhouse)
		tell_of_count_notes(&job->reading);
	if (job->url && job->reading.progress.label)
		job->reading.progress.label = "loading the rows";
	return job->url ? export_events(job, -1) : export_to_file(job);
}

static int run(int argc, char **argv)
{
	struct job job = {
		.clickhouse = { { "sonde", "events", NULL }, .batch_size = 100000, .timeout = 60 * SECOND }
	};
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
		"output\n" READING_HELP_OPTIONS "\n"
		"For ClickHouse, where exporting again doubles no row:\n"
		"      --to URL            the server's HTTP or HTTPS port, in place of -o\n"
		"      --database NAME     'sonde' by default\n"
		"      --table NAME        'events' by default\n"
		"      --cluster NAME      spread the rows over this cluster's shards\n"
		"      --credentials FILE  one line, USER:PASSWORD; by default, CLICKHOUSE_USER and\n"
		"                          CLICKHOUSE_PASSWORD are taken from the environment\n"
		"      --batch-size ROWS   in each insert; 100000 by default\n"
		"      --timeout TIME      how long the server may stay silent; 60s by default\n"
		"      --schema-only       only create the tables; with -o, write their SQL\n"
		"\n"
		"A damaged trace gives what is intact, and the exit status 1.\n\n"
		"Examples:\n"
		"  sonde export --format perfetto -o shop.pftrace\n"
		"  sonde export ./trace -f perfetto -o slow.pftrace --filter 'duration_ns > 1000000'\n"
		"  sonde export ./traces -f clickhouse --to http://localhost:8123\n",
	.run = run,
};
