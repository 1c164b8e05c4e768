/* sonde record: saves a trace. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/quantity.h"
#include "cli/recording.h"
#include "ctf/format.h"
#include "session/archive.h"

#define FLUSH_PERIOD (100 * MILLISECOND)

static struct error *refuse_if_taken(const char *path, const char *folder, const char *file)
{
	scoped_free char *sign = xformat("%s/%s/%s", path, folder, file);
	return *path && !access(sign, F_OK) ? ctf_folder_refusal(path) : NULL;
}

/* For a session that makes its traces itself. A default folder must be new, since two may choose it at once.
 */
static struct error *claim_folder(const struct request *request, const char *path)
{
	if (!*path)
		return error_new(ERROR_USAGE, "the name of the trace's folder is empty");
	TRY(refuse_if_taken(path, ARCHIVES_FOLDER, "."));
	TRY(refuse_if_taken(path, SNAPSHOT_PREFIX "1", "."));
	scoped_free char *parent = path_folder(path);
	TRY(file_make_folders(parent));
	if (mkdir(path, PRIVATE_FOLDER_MODE) && (errno != EEXIST || !request->output))
		return error_system("cannot create %s", path);
	return faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) ? error_system("cannot write to %s", path)
								  : NULL;
}

/* Where both domains have a trace, each is in a subfolder, as in a session's. */
static struct error *create_folder(const struct request *request, const char *path, struct ctf_sink **sinks)
{
	TRY(refuse_if_taken(path, ".", CTF_METADATA_FILE));
	for (int domain = 0; domain < CTF_DOMAIN_COUNT; domain++)
		TRY(refuse_if_taken(path, domain_folders[domain], CTF_METADATA_FILE));
	if (unattended_makes_traces(&request->session.unattended))
		return claim_folder(request, path);
	if (!request->has_domain[CTF_DOMAIN_USER] || !request->has_domain[CTF_DOMAIN_KERNEL] || !*path)
		return ctf_folder_create(path, &sinks[session_source_domain(request->sources.items)]);
	scoped_free char *user = xformat("%s/%s", path, domain_folders[CTF_DOMAIN_USER]);
	scoped_free char *kernel = xformat("%s/%s", path, domain_folders[CTF_DOMAIN_KERNEL]);
	TRY(ctf_folder_create(user, &sinks[CTF_DOMAIN_USER]));
	struct error *error = ctf_folder_create(kernel, &sinks[CTF_DOMAIN_KERNEL]);
	if (error)
		ctf_folder_discard(sinks[CTF_DOMAIN_USER]);
	return error;
}

/* Like sonde-traces/record-20261225-053255, with a number after it if that is taken. */
static struct error *create_default_folder(const struct request *request, char **path,
					   struct ctf_sink **sinks)
{
	scoped_free char *traces = path_of_traces();
	char stamp[32];
	struct tm now;
	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&(time_t){ time(NULL) }, &now));
	for (int number = 1;; number++) {
		free(*path);
		*path = number == 1 ? xformat("%s/record-%s", traces, stamp)
				    : xformat("%s/record-%s-%d", traces, stamp, number);
		if (!access(*path, F_OK))
			continue;
		struct error *error = create_folder(request, *path, sinks);
		if (!error || error->number != EEXIST)
			return error;
		error_destroy(error);
	}
}

static struct error *prepare(int argc, char **argv, struct request *request, char **folder,
			     struct ctf_sink **sinks)
{
	TRY(request_parse(&record_command, argc, argv, request));
	TRY(table_options_refuse(&request->table));
	if (request->table.format)
		return error_new(ERROR_USAGE,
				 "'sonde record' writes CTF; --format is for 'sonde trace' and 'sonde view'");
	if (request->is_summary || request->table.tables.aggregation.key_count)
		return error_new(ERROR_USAGE, "'sonde record' writes CTF; --summary and --by are for 'sonde "
					      "trace', or run 'sonde report' afterwards");
	/* With --overwrite alone, nothing is written until the end. */
	bool waits = request->session.recorder.mode == CHANNEL_OVERWRITE &&
		     !unattended_makes_traces(&request->session.unattended);
	request->session.recorder.flush_period = waits ? 0 : FLUSH_PERIOD;
	TRY(request_add_dump(request));
	if (!request->output)
		return create_default_folder(request, folder, sinks);
	*folder = xstrdup(request->output);
	return create_folder(request, *folder, sinks);
}

static int run(int argc, char **argv)
{
	scoped(request_deinit) struct request request = { 0 };
	scoped_free char *folder = NULL;
	struct recording_output output = { .discard = ctf_folder_discard };
	if (error_report(prepare(argc, argv, &request, &folder, output.sinks)))
		return EXIT_SONDE_FAILED;
	for (int domain = 0; domain < CTF_DOMAIN_COUNT; domain++) {
		if (output.sinks[domain])
			ctf_folder_choose_version(output.sinks[domain], request.version);
	}
	request.session.unattended.version = request.version;
	output.folder = request.session.unattended.folder = folder;
	int status = recording_run(&request, &output);
	/* This removes only a folder of Sonde's choosing that has stayed empty. */
	if (!request.output)
		rmdir(folder);
	return status;
}

const struct command record_command = {
	.name = "record",
	.summary = "save a trace of a command or of running processes",
	.help = "Usage: sonde record SOURCE... [OPTION...] (-p PID[,PID...] | -a | -- COMMAND...)\n\n"
		"Patches probes into the program and saves their events as a CTF trace, for 'sonde view'.\n"
		"The command keeps its own input, output, signals and exit status; Sonde's own failure is "
		"125.\n\n" REQUEST_HELP_SOURCES "\nOptions:\n"
		"  -o, --output DIR     where the trace goes (default: a new folder in "
		"~/sonde-traces)\n"
		"  --trace-format NAME  ctf-1.8 (the default) or ctf-2\n" UNATTENDED_HELP REQUEST_HELP_OPTIONS
		"\nExamples:\n"
		"  sonde record --probe './a.out@main' -- ./a.out\n"
		"  sonde record --function 'libsqlite3.so.0@sqlite3_exec sql=$arg2:string $retval:s32' -- "
		"./a.out\n"
		"  sonde record --probe 'shop.c:14 id order->item->label if total > 200' --duration 10s -p "
		"4242\n",
	.run = run,
	.takes_command = true,
};
