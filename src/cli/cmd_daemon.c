/* sonde daemon */
#include "base/file.h"
#include "base/text.h"
#include "cli/options.h"
#include "daemon/daemon.h"
#include "kernel/access_group.h"

static struct error *start_or_stop(int argc, char **argv)
{
	struct daemon_options options = { .resolve.string_size = DEFAULT_STRING_SIZE };
	scoped_vec text_list given_folders = { 0 };
	bool stops = false;
	const struct flag flags[] = {
		{ "foreground", 0, FLAG_SWITCH, .target = &options.stays_in_foreground },
		{ "stop", 0, FLAG_SWITCH, .target = &stops },
		{ "group", 0, FLAG_TEXT, .target = &options.group },
		{ "debug-dir", 0, FLAG_TEXTS, .target = &given_folders },
		{ 0 },
	};
	TRY(options_parse(&daemon_command, argc, argv, flags));
	if (optind < argc)
		return error_new(ERROR_USAGE, "unexpected '%s'; see 'sonde daemon --help'", argv[optind]);
	bool has_settings = options.stays_in_foreground || given_folders.count || options.group;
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
