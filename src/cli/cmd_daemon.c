/* sonde daemon */
#include "base/file.h"
#include "base/text.h"
#include "cli/options.h"
#include "daemon/daemon.h"
#include "kernel/access_group.h"

enum {
	OPTION_FOREGROUND = 256,
	OPTION_STOP,
	OPTION_GROUP,
	OPTION_DEBUG_DIR,
};

static const struct option options[] = {
	{ "foreground", no_argument, NULL, OPTION_FOREGROUND },
	{ "stop", no_argument, NULL, OPTION_STOP },
	{ "group", required_argument, NULL, OPTION_GROUP },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ 0 },
};

static struct error *start(bool stays_in_foreground, const string_list *debug_folders, const char *group)
{
	if (group && geteuid())
		return error_new(ERROR_DENIED, "only root's daemon serves a tracing group; use sudo");
	struct daemon_options settings = {
		stays_in_foreground,
		{ .debug_folders = (const char *const *)debug_folders->items,
		  .debug_folder_count = debug_folders->count,
		  .string_size = DEFAULT_STRING_SIZE },
		group,
	};
	bool was_running;
	TRY(daemon_start(&settings, &was_running));
	if (was_running && (stays_in_foreground || debug_folders->count || group))
		return error_new(ERROR_USAGE,
				 "a daemon is running already; end it first, with 'sonde daemon --stop'");
	return NULL;
}

static struct error *start_or_stop(int argc, char **argv)
{
	scoped(string_list_deinit) string_list debug_folders = { 0 };
	bool stays_in_foreground = false;
	bool stops = false;
	const char *group = NULL;
	for (int option = 0; option >= 0;) {
		TRY(options_next(&daemon_command, argc, argv, "", options, &option));
		if (option == OPTION_GROUP)
			group = optarg;
		if (option == OPTION_DEBUG_DIR)
			vec_push(&debug_folders, path_absolute(optarg));
		stays_in_foreground |= option == OPTION_FOREGROUND;
		stops |= option == OPTION_STOP;
	}
	if (optind < argc)
		return error_new(ERROR_USAGE, "unexpected '%s'; see 'sonde daemon --help'", argv[optind]);
	if (stops && (stays_in_foreground || debug_folders.count || group))
		return error_new(ERROR_USAGE, "--stop goes with no other option");
	if (!group && !geteuid())
		group = group_chosen();
	return stops ? daemon_stop() : start(stays_in_foreground, &debug_folders, group);
}

static int run(int argc, char **argv)
{
	return error_report(start_or_stop(argc, argv)) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command daemon_command = {
	.name = "daemon",
	.summary = "start or end the daemon that holds the sessions",
	.help = "Usage: sonde daemon [--foreground] [--group GROUP] [--debug-dir DIR]...\n"
		"       sonde daemon --stop\n\n"
		"Starts your daemon, unless it is running, and returns when it is ready. 'sonde create' does "
		"that too.\n\n"
		"  --foreground     stay attached, and log to stderr\n"
		"  --group GROUP    as root: let this group trace the kernel, in place of 'tracing';\n"
		"                   its members can then read all memory\n"
		"  --debug-dir DIR  also look for debug information there\n"
		"  --stop           destroy every session, restore the traced processes, and end the "
		"daemon\n",
	.run = run,
};
