#include "cli/options.h"

#include <string.h>

#include "base/nearest.h"
#include "base/quantity.h"
#include "base/text.h"

/* What getopt_long() returns for a flag with no letter is its position in the table, counted from here. */
#define FIRST_UNLETTERED 256
#define LIST_OPTIONS (FIRST_UNLETTERED - 1)

static struct error *unknown_option(const struct command *command, const char *word,
				    const struct option *options)
{
	if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
		fputs(command->help, stdout);
		exit(EXIT_SUCCESS);
	}
	if (optopt && !starts_with(word, "--"))
		return error_new(ERROR_USAGE, "unknown option '-%c'; see 'sonde %s --help'", optopt,
				 command->name);
	scoped_free char *name = xstrndup(word, strcspn(word, "="));
	if (optopt)
		return error_new(ERROR_USAGE, "%s takes no value; see 'sonde %s --help'", name,
				 command->name);
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	for (; options->name; options++) {
		scoped_free char *spelt = xformat("--%s", options->name);
		nearest_offer(&nearest, spelt);
	}
	struct error *error = nearest_hint(&nearest, error_new(ERROR_USAGE, "unknown option '%s'", name));
	return error_hint(error, "see 'sonde %s --help'", command->name);
}

static int value_of(const struct flag *flags, const struct flag *flag)
{
	return flag->letter ? flag->letter : FIRST_UNLETTERED + (int)(flag - flags);
}

static _Noreturn void list_options(const struct flag *flags)
{
	puts("--help\n-h\n--list-options");
	for (; flags->name; flags++) {
		if (flags->kind == FLAG_LACKING)
			continue;
		printf("--%s\n", flags->name);
		if (flags->letter)
			printf("-%c\n", flags->letter);
	}
	exit(EXIT_SUCCESS);
}

static int argument_of(enum flag_kind kind)
{
	if (kind == FLAG_OPTIONAL_TEXT || kind == FLAG_JOINED_TEXT || kind == FLAG_LACKING)
		return optional_argument;
	return kind == FLAG_SWITCH ? no_argument : required_argument;
}

static struct error *set_target(const struct flag *flag, const char *value)
{
	switch (flag->kind) {
	case FLAG_LACKING:
		return error_new(ERROR_UNSUPPORTED, "Sonde lacks LTTng's --%s: %s", flag->name,
				 (const char *)flag->target);
	case FLAG_COUNT:
		return error_prefix(parse_count(value, flag->target), "--%s", flag->name);
	case FLAG_SIZE:
		return error_prefix(parse_size(value, flag->target), "--%s", flag->name);
	case FLAG_DURATION:
		return error_prefix(parse_duration(value, flag->target), "--%s", flag->name);
	case FLAG_TEXTS:
		vec_push((text_list *)flag->target, value);
		return NULL;
	case FLAG_SWITCH:
		*(bool *)flag->target = true;
		return NULL;
	default:
		*(const char **)flag->target = value;
		return NULL;
	}
}

struct error *options_parse(const struct command *command, int argc, char **argv, const struct flag *flags)
{
	scoped_vec VEC(struct option) options = { 0 };
	scoped(buffer_deinit) struct buffer letters = { 0 };
	buffer_append_text(&letters, command->takes_command ? "+:" : ":");
	for (const struct flag *flag = flags; flag->name; flag++) {
		int argument = argument_of(flag->kind);
		vec_push(&options, (struct option){ flag->name, argument, NULL, value_of(flags, flag) });
		if (flag->letter)
			buffer_format(&letters, "%c%.*s", flag->letter, argument, "::");
	}
	if (command->control)
		vec_push(&options, (struct option){ "list-options", no_argument, NULL, LIST_OPTIONS });
	vec_push(&options, (struct option){ 0 });

	for (int option;
	     (option = getopt_long(argc, argv, buffer_text(&letters), options.items, NULL)) >= 0;) {
		if (option == ':')
			return error_new(ERROR_USAGE, "%s needs a value; see 'sonde %s --help'",
					 argv[optind - 1], command->name);
		if (option == '?')
			return unknown_option(command, argv[optind - 1], options.items);
		if (option == LIST_OPTIONS)
			list_options(flags);
		const struct flag *flag = flags;
		while (value_of(flags, flag) != option)
			flag++;
		if (flag->kind == FLAG_OPTIONAL_TEXT && !optarg && optind < argc && argv[optind][0] != '-')
			optarg = argv[optind++];
		if (flag->target)
			TRY(set_target(flag, optarg ?: ""));
		if (flag->then)
			TRY(flag->then(flag, optarg));
	}
	return NULL;
}

struct error *flag_above_zero(const struct flag *flag, const char *value)
{
	(void)value;
	return *(uint64_t *)flag->target ? NULL
					 : error_new(ERROR_USAGE, "--%s must be more than 0", flag->name);
}
