/*
 * `sonde --complete BEFORE [AFTER]`, for the shells' scripts: BEFORE and AFTER are the command line on each
 * side of the cursor. It prints, a line each, what may be added at the cursor.
 */
#pragma once

#include "base/text.h"
#include "base/vec.h"
#include "cli/command.h"

/* An exit status: the shell should complete the name of a file instead. */
#define COMPLETE_FILES 3

/* `commands` ends with NULL. */
int completion_run(const struct command *const *commands, const char *usage, const char *before,
		   const char *after);

/* completion_line.c */
struct typed_line {
	string_list words; /* without their quotes; the first is the program */
	size_t current;	   /* the one at the cursor, cut there; it may be empty */
};

void typed_line_init(struct typed_line *line, const char *before, const char *after);
void typed_line_deinit(struct typed_line *line);
/* The value of an option, in any of its spellings, or NULL. `letter` is like "-p". */
const char *typed_line_value(const struct typed_line *line, const char *name, const char *letter);
/* Prints what `candidate` adds to `typed`, if it begins with that. */
void completion_offer(const char *typed, const char *candidate, size_t length);

/* completion_symbols.c: the functions of the probe's OBJECT, else of the program that the line names. */
int complete_symbol(const struct typed_line *line, const char *typed, bool in_kernel);
