/*
 * Shell completion. The options, and the kinds of their values, are read from each command's help text, so
 * that the help and the completion cannot disagree.
 */
#include "cli/completion.h"

#include <ctype.h>
#include <string.h>

#include "cli/sessions/control.h"
#include "process/procfs/procfs.h"

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

static bool is_word(const char *text, const char *word)
{
	return !strncmp(text, word, strlen(word)) && !isalnum((unsigned char)text[strlen(word)]);
}

/* The next option that the help declares: in its usage, or at the start of an indented line. NULL at the end.
 */
static const char *next_option(const char *help, const char *from)
{
	for (const char *at = from; (at = strchr(at, '-')); at++) {
		const char *line = at;
		while (line > help && line[-1] != '\n')
			line--;
		const char *first = line + strspn(line, " ");
		const char *gap = strstr(first, "  ");
		bool declares = (*first == '-' && first > line && (!gap || at < gap)) ||
				is_word(first, "Usage:") ||
				(first - line == strlen("Usage: ") && is_word(first, "sonde"));
		if (declares && strchr(" [(", at[-1]) &&
		    (at[1] == '-' ? islower((unsigned char)at[2]) : isalpha((unsigned char)at[1])))
			return at;
	}
	return NULL;
}

#define for_each_option(option, help)                                \
	for (const char *option = next_option(help, help); (option); \
	     (option) = next_option(help, (option) + 1))

static void offer_options(const char *help, const char *typed)
{
	completion_offer(typed, "--help", strlen("--help"));
	for_each_option(option, help)
	{
		if (option[1] == '-')
			completion_offer(typed, option, strspn(option, NAME_BYTES));
	}
}

/* Returns the name of the option's value in the help, such as "PROBE ...", or NULL if it takes none. */
static const char *value_after(const char *option)
{
	const char *after = option + strspn(option, NAME_BYTES);
	if (option[1] != '-' && !strncmp(after, ", --", strlen(", --")))
		return value_after(after + strlen(", "));
	return *after == ' ' && isalpha((unsigned char)after[1]) ? after + 1 : NULL;
}

static void offer_sessions(const char *typed)
{
	scoped_control struct controller control = control_begin(&list_command);
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	const struct sonde_ctl_session *session;
	if (sonde_ctl_list(control.ctl, NULL, &listing))
		return;
	for (size_t i = 0; (session = sonde_ctl_listing_session(listing, i)); i++)
		completion_offer(typed, sonde_ctl_session_name(session),
				 strlen(sonde_ctl_session_name(session)));
}

static void offer_processes(const char *typed, bool by_name)
{
	scoped_vec pid_list pids = { 0 };
	procfs_processes(&pids);
	vec_for_each(pid, &pids) {
		struct procfs_stat stat;
		scoped_free char *number = xformat("%d", *pid);
		if (!procfs_stat(*pid, &stat) || stat.is_kernel_worker || *pid == getpid())
			continue;
		const char *word = by_name && !isdigit((unsigned char)*typed) ? stat.name : number;
		completion_offer(typed, word, strlen(word));
	}
}

/* Offers the choices of a list such as "text|json". */
static void offer_choices(const char *typed, const char *choices)
{
	for (size_t length; islower((unsigned char)*choices); choices += length + 1) {
		length = strspn(choices, NAME_BYTES);
		completion_offer(typed, choices, length);
		if (choices[length] != '|')
			break;
	}
}

static int complete_kind(const struct typed_line *line, const struct command *command, const char *option,
			 const char *kind, const char *typed)
{
	bool in_kernel = !strncmp(option, "--kernel-", strlen("--kernel-")) ||
			 (!is_word(option, "--uprobe") &&
			  (string_list_has(&line->words, "-k") || string_list_has(&line->words, "--kernel")));
	if (is_word(kind, "PROBE") || is_word(kind, "PLACE"))
		return complete_symbol(line, typed, in_kernel);
	if (is_word(kind, "FILE") || is_word(kind, "DIR") || is_word(kind, "OBJECT"))
		return COMPLETE_FILES;
	if (is_word(kind, "SESSION"))
		offer_sessions(typed);
	else if (is_word(kind, "PID"))
		offer_processes(typed, command == &record_command || command == &trace_command ||
					       command == &probe_command);
	return EXIT_SUCCESS;
}

/* Returns -1 if the option takes no value. */
static int complete_value(const struct typed_line *line, const struct command *command, const char *name,
			  const char *typed)
{
	const char *kind = NULL;
	for_each_option(option, command->help)
	{
		const char *value = value_after(option);
		if (!value || strspn(option, NAME_BYTES) != strlen(name) || !is_word(option, name))
			continue;
		kind = value;
		offer_choices(typed, kind);
	}
	return kind ? complete_kind(line, command, name, kind, typed) : -1;
}

static void offer_commands(const struct command *const *commands, const char *typed)
{
	for (; *commands; commands++)
		completion_offer(typed, (*commands)->name, strlen((*commands)->name));
}

/* Completes a word that is no option, by the usage lines: a trace, a session, or a subcommand. */
static int complete_argument(const struct command *command, const char *typed)
{
	scoped_free char *start = xformat(" sonde %s ", command->name);
	const char *examples = strstr(command->help, "\n\n") ?: strchr(command->help, 0);
	for (const char *at = command->help; (at = strstr(at, start)) && at < examples;) {
		at += strlen(start);
		at += *at == '[';
		if (is_word(at, "TRACE"))
			return COMPLETE_FILES;
		if (is_word(at, "SESSION") && command != &create_command)
			offer_sessions(typed);
		offer_choices(typed, at);
	}
	return EXIT_SUCCESS;
}

static int complete_in(const struct typed_line *line, const struct command *command)
{
	const char *typed = line->words.items[line->current];
	const char *previous = line->words.items[line->current - 1];
	if (*typed == '-' && strchr(typed, '=')) {
		scoped_free char *name = xstrndup(typed, strcspn(typed, "="));
		return MAX(complete_value(line, command, name, strchr(typed, '=') + 1), 0);
	}
	int status = *previous == '-' ? complete_value(line, command, previous, typed) : -1;
	if (status >= 0)
		return status;
	if (*typed != '-')
		return complete_argument(command, typed);
	offer_options(command->help, typed);
	return EXIT_SUCCESS;
}

int completion_run(const struct command *const *commands, const char *usage, const char *before,
		   const char *after)
{
	scoped(typed_line_deinit) struct typed_line line;
	typed_line_init(&line, before, after);
	const struct command *command = NULL;
	for (size_t i = 1; i < line.current; i++) {
		if (!strcmp(line.words.items[i], "--"))
			return COMPLETE_FILES;
		for (const struct command *const *each = commands; !command && *each; each++)
			command = strcmp((*each)->name, line.words.items[i]) ? NULL : *each;
	}
	const char *typed = line.words.items[line.current];
	if (command && strcmp(command->name, "help") != 0)
		return complete_in(&line, command);
	if (*typed == '-')
		offer_options(usage, typed);
	else
		offer_commands(commands, typed);
	return EXIT_SUCCESS;
}
