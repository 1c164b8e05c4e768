/* sonde daemon */
#include "base/file.h"
#include "base/text.h"
#include "cli/options.h"
#include "cli/sessions/loading.h"
#include "daemon/daemon.h"
#include "kernel/access_group.h"

/* The daemon leaves the working folder, so these are made absolute beforehand. */
struct first_sessions {
	struct sonde_ctl *ctl;
	char *named; /* by --load, or NULL */
	char *own_folder;
};

static void first_sessions_deinit(struct first_sessions *first)
{
	sonde_ctl_close(first->ctl);
	free(first->named);
	free(first->own_folder);
}

/* A bad file that nobody named goes to the log, since it must not keep every command from its daemon. */
static struct error *load_first_sessions(void *context)
{
	const struct first_sessions *first = context;
	struct loading loading = { .ctl = first->ctl };
	if (first->named)
		return loading_from(&loading, first->named);
	error_report(loading_from_usual_folders(&loading, first->own_folder, true));
	return NULL;
}

static struct error *start_or_stop(int argc, char **argv)
{
	struct daemon_options options = { .resolve.string_size = DEFAULT_STRING_SIZE };
	scoped_vec text_list given_folders = { 0 };
	bool stops = false;
	const char *load = NULL;
	const struct flag flags[] = {
		{ "foreground", 0, FLAG_SWITCH, .target = &options.stays_in_foreground },
		{ "stop", 0, FLAG_SWITCH, .target = &stops },
		{ "group", 0, FLAG_TEXT, .target = &options.group },
		{ "debug-dir", 0, FLAG_TEXTS, .target = &given_folders },
		{ "load", 'l', FLAG_TEXT, .target = &load },
		{ 0 },
	};
	TRY(options_parse(&daemon_command, argc, argv, flags));
	if (optind < argc)
		return error_new(ERROR_USAGE, "unexpected '%s'; see 'sonde daemon --help'", argv[optind]);
	bool has_settings = options.stays_in_foreground || given_folders.count || options.group || load;
	if (stops)
		return has_settings ? error_new(ERROR_USAGE, "--stop goes with no other option")
				    : daemon_stop();
	if (options.group && geteuid())
		return error_new(ERROR_DENIED, "only root's daemon serves a tracing group; use sudo");
	if (!options.group && !geteuid())
		options.group = group_chosen();

	scoped(string_list_deinit) string_list folders = { 0 };
	vec_for_each(folder, &given_folders)
		vec_push(&folders, path_absolute(*folder));
	options.resolve.debug_folders = (const char *const *)folders.items;
	options.resolve.debug_folder_count = folders.count;
	scoped_free char *own_folder = loading_own_folder();
	scoped(first_sessions_deinit) struct first_sessions first = {
		sonde_ctl_open(&(struct sonde_ctl_options){ sizeof(struct sonde_ctl_options),
							    .never_start_daemon = true }),
		load ? path_absolute(load) : NULL, path_absolute(own_folder)
	};
	options.prepare = load_first_sessions;
	options.context = &first;
	bool was_running;
	TRY(daemon_start(&options, &was_running));
	if (was_running && (has_settings || options.group))
		return error_new(ERROR_USAGE,
				 "a daemon is running already; end it first, with 'sonde daemon --stop'");
	return NULL;
}

static int run(int argc, char **argv)
{
	return error_report(start_or_stop(argc, argv)) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command daemon_command = {
	.name = "daemon",
	.summary = "start or end the daemon that holds the sessions",
	.help = "Usage: sonde daemon [--foreground] [--group GROUP] [--load PATH] [--debug-dir DIR]...\n"
		"       sonde daemon --stop\n\n"
		"Starts your daemon, unless it is running, and returns when it is ready. 'sonde create' does "
		"that too.\n\n"
		"  --foreground     stay attached, and log to stderr\n"
		"  --group GROUP    as root: let this group trace the kernel, in place of 'tracing';\n"
		"                   its members can then read all memory\n"
		"  -l, --load PATH  begin with the sessions of this file or folder, in place of those in\n"
		"                   $SONDE_HOME/.sonde/sessions/auto and " SYSTEM_SESSIONS "/auto\n"
		"  --debug-dir DIR  also look for debug information there\n"
		"  --stop           destroy every session, restore the traced processes, and end the "
		"daemon\n",
	.run = run,
};
