/* The command table, and the options that come before a command. */
#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/resource.h>

#include "base/bundle.h"
#include "base/nearest.h"
#include "cli/completion.h"
#include "cli/sessions/control.h"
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
	{ .command = &daemon_command },
	{ .heading = "About Sonde" },
	{ .command = &help_command },
	{ .command = &version_command },
};

/* LTTng's commands and global options that Sonde refuses. */
static const struct lack {
	const char *name;
	const char *letter;
	const char *why;
} lacks[] = {
	{ "save", NULL, "keep a session's commands in a script" },
	{ "load", NULL, "keep a session's commands in a script" },
	{ "regenerate", NULL, "it has no state dump, and 'sonde rotate' begins new metadata" },
	{ "metadata", NULL, "'sonde rotate' begins new metadata" },
	{ "add-trigger", NULL, "it has no triggers" },
	{ "list-triggers", NULL, "it has no triggers" },
	{ "remove-trigger", NULL, "it has no triggers" },
	{ "--mi", "-m", "listings take --json" },
	{ "--sessiond-path", NULL, "the daemon is this program" },
	{ "--relayd-path", NULL, "it has no relay daemon" },
};

#define GLOBAL_OPTIONS                                                            \
	"Before a session's command:\n"                                           \
	"  -q, --quiet        say nothing; the exit status tells\n"               \
	"  -v, --verbose      also say where the daemon is, and how it answers\n" \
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
		if (!strcmp(name, lack->name) || (lack->letter && !strncmp(name, lack->letter, 2)))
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
	if (argc < 2)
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

/* Returns G from "--group=G", "--group G", "-gG" or "-g G", or NULL. `used` counts the further words
 * taken. */
static const char *group_in(char **words, int *used)
{
	if (is_option(words[0], "--group", "-g")) {
		*used = words[1] != NULL;
		return words[1] ?: "";
	}
	if (!strncmp(words[0], "--group=", strlen("--group=")))
		return words[0] + strlen("--group=");
	return words[0][1] == 'g' ? words[0] + 2 : NULL;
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
			    "--group\n-g\n--list-options\n--list-commands");
	if (strcmp(option, "--list-commands") != 0)
		return false;
	for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
		if (row->command)
			puts(row->command->name);
	}
	return true;
}

static int dispatch(int argc, char **argv)
{
	for (; argc && argv[0][0] == '-'; argc--, argv++) {
		if (is_option(argv[0], "--help", "-h"))
			return help(argc, argv);
		if (is_option(argv[0], "--version", "-V"))
			return version(1, argv);
		if (!strcmp(argv[0], "--complete") && argc > 1)
			return complete(argv[1], argv[2] ?: "");
		if (!strcmp(argv[0], WITNESS_OPTION))
			return witness_main(argv[0]);
		if (print_words(argv[0]))
			return EXIT_SUCCESS;
		int used = 0;
		const char *group = group_in(argv, &used);
		if (error_report(group ? choose_group(group) : apply_global_option(argv[0])))
			return EXIT_FAILURE;
		argc -= used;
		argv += used;
	}
	if (!argc) {
		print_usage(stderr);
		return EXIT_FAILURE;
	}
	const struct command *command = NULL;
	if (error_report(find_command(argv[0], &command)))
		return STATUS_UNDEFINED;
	if (command->run)
		return command->run(argc, argv);
	scoped_control struct controller control = control_begin(command);
	control.argc = argc;
	control.argv = argv;
	return command->control(&control);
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
