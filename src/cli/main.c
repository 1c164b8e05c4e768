/* The command table, and the options that come before a command. */
#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/resource.h>

#include "base/bundle.h"
#include "base/nearest.h"
#include "base/text.h"
#include "cli/completion.h"
#include "cli/sessions/control.h"
#include "cli/sessions/xml/mi.h"
#include "cli/witness.h"
#include "kernel/access_group.h"

static const struct command help_command, version_command;

/* In the order of the help. A row has either a heading or a command. */
static const struct row {
	const char *heading;
	const struct command *command;
} rows[] = {
	{ .heading = "At once, with no daemon" },
	{ .command = &record_command },
	{ .command = &trace_command },
	{ .command = &stat_command },
	{ .command = &probe_command },
	{ .command = &view_command },
	{ .command = &report_command },
	{ .command = &export_command },
	{ .command = &doctor_command },
	{ .heading = "Recording sessions, as in LTTng" },
	{ .command = &create_command },
	{ .command = &enable_event_command },
	{ .command = &start_command },
	{ .command = &run_command },
	{ .command = &stop_command },
	{ .command = &destroy_command },
	{ .command = &list_command },
	{ .command = &status_command },
	{ .command = &set_session_command },
	{ .command = &disable_event_command },
	{ .command = &enable_channel_command },
	{ .command = &disable_channel_command },
	{ .command = &add_context_command },
	{ .command = &track_command },
	{ .command = &untrack_command },
	{ .command = &snapshot_command },
	{ .command = &rotate_command },
	{ .command = &enable_rotation_command },
	{ .command = &disable_rotation_command },
	{ .command = &clear_command },
	{ .command = &add_trigger_command },
	{ .command = &list_triggers_command },
	{ .command = &remove_trigger_command },
	{ .command = &save_command },
	{ .command = &load_command },
	{ .command = &regenerate_command },
	{ .command = &metadata_command },
	{ .command = &daemon_command },
	{ .heading = "About Sonde" },
	{ .command = &help_command },
	{ .command = &version_command },
};

/* LTTng's commands and global options that Sonde refuses. */
static const struct lack {
	const char *name;
	const char *why;
} lacks[] = {
	{ "--sessiond-path", "the daemon is this program" },
	{ "--relayd-path", "it has no relay daemon" },
};

#define GLOBAL_OPTIONS                                                            \
	"Before a session's command:\n"                                           \
	"  -q, --quiet        say nothing; the exit status tells\n"               \
	"  -v, --verbose      also say where the daemon is, and how it answers\n" \
	"  -m, --mi xml       print LTTng's XML in place of text\n"               \
	"  -n, --no-sessiond  never start the daemon\n\n"                         \
	"Before any command:\n"                                                   \
	"  -g, --group GROUP  the tracing group, through which you trace the kernel without root\n"

static void print_usage(FILE *to)
{
	fputs("Usage: sonde [-q | -v] [-n] [-g GROUP] COMMAND [OPTION...]\n\n"
	      "Shows what a program is doing at a function or a line, with no rebuild, restart or root.\n",
	      to);
	for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
		if (row->heading)
			fprintf(to, "\n%s:\n", row->heading);
		else
			fprintf(to, "  %-18s%s\n", row->command->name, row->command->summary);
	}
	fputs("\n" GLOBAL_OPTIONS "\n"
	      "Examples:\n"
	      "  sonde trace --probe 'server.c:214 req->path status if status >= 500' -p 4242\n"
	      "  sonde record --function 'libsqlite3.so.0@sqlite3_exec sql=$arg2:string' -- ./a.out\n"
	      "  sonde view\n",
	      to);
}

static struct error *refuse_if_lacking(const char *word)
{
	scoped_free char *name = xstrndup(word, strcspn(word, "="));
	for (const struct lack *lack = lacks; lack < lacks + COUNT_OF(lacks); lack++) {
		if (!strcmp(name, lack->name))
			return error_new(ERROR_UNSUPPORTED, "Sonde lacks LTTng's %s: %s", lack->name,
					 lack->why);
	}
	return NULL;
}

static struct error *find_command(const char *name, const struct command **found)
{
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
		*found = row->command;
		if (*found && !strcmp(name, (*found)->name))
			return NULL;
		if (*found)
			nearest_offer(&nearest, (*found)->name);
	}
	TRY(refuse_if_lacking(name));
	struct error *error = nearest_hint(&nearest, error_new(ERROR_USAGE, "unknown command '%s'", name));
	return error_hint(error, "see 'sonde --help'");
}

static bool is_option(const char *word, const char *name, const char *letter)
{
	return !strcmp(word, name) || !strcmp(word, letter);
}

static int help(int argc, char **argv)
{
	if (argc < 2 || is_option(argv[1], "--help", "-h")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	const struct command *command = NULL;
	if (error_report(find_command(argv[1], &command)))
		return EXIT_FAILURE;
	fputs(command->help, stdout);
	return EXIT_SUCCESS;
}

static int version(int argc, char **argv)
{
	if (argc < 2 && global_options.writes_xml)
		mi_version();
	else if (argc < 2)
		puts("sonde version " SONDE_VERSION);
	else if (is_option(argv[1], "--help", "-h"))
		fputs(version_command.help, stdout);
	else
		return complain("version takes no arguments");
	return EXIT_SUCCESS;
}

static const struct command help_command = {
	.name = "help",
	.summary = "show a command's options and examples",
	.help = "Usage: sonde help [COMMAND]\n",
	.run = help,
};

static const struct command version_command = {
	.name = "version",
	.summary = "show the version",
	.help = "Usage: sonde version\n",
	.run = version,
};

static struct error *apply_global_option(const char *word)
{
	TRY(refuse_if_lacking(word));
	if (is_option(word, "--quiet", "-q"))
		global_options.is_quiet = true;
	else if (!strcmp(word, "--verbose") || (word[1] == 'v' && !word[1 + strspn(word + 1, "v")]))
		global_options.is_verbose = true;
	else if (is_option(word, "--no-sessiond", "-n"))
		global_options.never_start_daemon = true;
	else
		return error_new(ERROR_USAGE, "unknown option '%s' before the command; see 'sonde --help'",
				 word);
	return NULL;
}

/* Returns V from "--name=V", "--name V", "-nV" or "-n V", or NULL. `used` counts the further words taken. */
static const char *value_in(char **words, const char *name, const char *letter, int *used)
{
	const char *rest = words[0];
	if (is_option(rest, name, letter)) {
		*used = words[1] != NULL;
		return words[1] ?: "";
	}
	if (skip_prefix(&rest, name))
		return *rest == '=' ? rest + 1 : NULL;
	return skip_prefix(&rest, letter) ? rest : NULL;
}

static struct error *choose_group(const char *name)
{
	if (!*name || sonde_set_tracing_group(name))
		return error_new(ERROR_USAGE, "--group needs the name of a group, as in '--group tracing'");
	group_choose(name);
	return NULL;
}

static int complete(const char *before, const char *after)
{
	const struct command *commands[COUNT_OF(rows) + 1] = { 0 };
	size_t count = 0;
	for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
		if (row->command)
			commands[count++] = row->command;
	}
	return completion_run(commands, GLOBAL_OPTIONS, before, after);
}

/* Handles LTTng's --list-options and --list-commands. Returns whether `option` was one of them. */
static bool print_words(const char *option)
{
	if (!strcmp(option, "--list-options"))
		return puts("--version\n-V\n--help\n-h\n--verbose\n-v\n--quiet\n-q\n--no-sessiond\n-n\n"
			    "--group\n-g\n--mi\n-m\n--list-options\n--list-commands");
	if (strcmp(option, "--list-commands") != 0)
		return false;
	for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
		if (row->command)
			puts(row->command->name);
	}
	return true;
}

static int run_command_named(const char *name, int argc, char **argv)
{
	const struct command *command = NULL;
	if (error_report(find_command(name, &command)))
		return STATUS_UNDEFINED;
	if (global_options.writes_xml && error_report(mi_begin(command->name)))
		return EXIT_FAILURE;
	if (command->run)
		return mi_end(command->run(argc, argv));
	scoped_control struct controller control = control_begin(command);
	control.argc = argc;
	control.argv = argv;
	return mi_end(command->control(&control));
}

static int dispatch(int argc, char **argv)
{
	for (; argc && argv[0][0] == '-'; argc--, argv++) {
		if (is_option(argv[0], "--help", "-h"))
			return help(argc, argv);
		if (is_option(argv[0], "--version", "-V"))
			return run_command_named("version", 1, argv);
		if (!strcmp(argv[0], "--complete") && argc > 1)
			return complete(argv[1], argv[2] ?: "");
		if (!strcmp(argv[0], WITNESS_OPTION))
			return witness_main(argv[0]);
		if (print_words(argv[0]))
			return EXIT_SUCCESS;
		int used = 0;
		const char *group = value_in(argv, "--group", "-g", &used);
		const char *mi = value_in(argv, "--mi", "-m", &used);
		if (mi && strcasecmp(mi, "xml") != 0) {
			say("--mi takes only 'xml'; listings also take --json");
			return STATUS_UNKNOWN_MI;
		}
		global_options.writes_xml |= mi != NULL;
		if (!mi && error_report(group ? choose_group(group) : apply_global_option(argv[0])))
			return EXIT_FAILURE;
		argc -= used;
		argv += used;
	}
	if (!argc) {
		print_usage(stderr);
		return EXIT_FAILURE;
	}
	return run_command_named(argv[0], argc, argv);
}

/* glibc reserves 64 MB for each thread that allocates, which may not fit a `ulimit -v` meant for the
 * command. */
static void spare_address_space(void)
{
	struct rlimit limit;
	if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY)
		mallopt(M_ARENA_MAX, 1);
}

int main(int argc, char **argv)
{
	bundle_enter();
	spare_address_space();
	int status = dispatch(MAX(argc, 1) - 1, argv + 1);
	if (fflush(stdout) && errno != EPIPE && !status)
		return complain_of(error_system("cannot write the output"));
	return status;
}
