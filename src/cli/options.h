/* A command's options, as a table of flags. */
#pragma once

#include <getopt.h>

#include "base/error.h"
#include "base/vec.h"
#include "cli/command.h"

typedef VEC(const char *) text_list;

enum flag_kind {
	FLAG_SWITCH,	    /* sets a bool */
	FLAG_TEXT,	    /* sets a const char * */
	FLAG_OPTIONAL_TEXT, /* the same, to "" if no value follows */
	FLAG_JOINED_TEXT,   /* the same, where a value must be joined to it with '=' */
	FLAG_TEXTS,	    /* adds to a text_list */
	FLAG_COUNT,	    /* these three set a uint64_t, as base/quantity.h reads it */
	FLAG_SIZE,
	FLAG_DURATION,
	FLAG_LACKING, /* LTTng has it, and Sonde refuses it with ERROR_UNSUPPORTED; the target says why */
};

/* A table ends with `{ 0 }`. */
struct flag {
	const char *name;
	char letter; /* or 0 */
	enum flag_kind kind;
	void *target; /* NULL if nothing is set */
	/* May be set: it runs next, with the option's value or NULL. The last two members are for its use. */
	struct error *(*then)(const struct flag *flag, const char *value);
	void *context;
	const void *detail;
};

/* A `then` that refuses 0, for a number. */
struct error *flag_above_zero(const struct flag *flag, const char *value);

/* Applies the options in order, and leaves the other words from argv[optind] on. --help and -h exit. */
struct error *options_parse(const struct command *command, int argc, char **argv, const struct flag *flags);
