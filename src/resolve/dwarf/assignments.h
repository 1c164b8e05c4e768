/* Reads from the source what one statement assigns to. */
#pragma once

#include "resolve/dwarf/unit.h"

struct assignment {
	/* The last name of the target, in the source's text; NULL if that is an element or follows a `*`. */
	const char *name;
	size_t length;
	bool is_member;
};

typedef VEC(struct assignment) assignment_list;

/*
 * Appends the assignments and increments of the statement that begins at a column of a line, without those of
 * the statements that it holds. Macros are not expanded. Returns false if the source is not at hand, or the
 * statement has parentheses, and so may make a call.
 */
bool statement_assignments(struct debug_info *debug, const char *path, uint32_t line, uint32_t column,
			   assignment_list *assignments);

/* Whether the text begins with `++` or `--`. */
bool text_is_increment(const char *text);
/* Whether it begins with `=`, `+=`, `<<=` or the like. */
bool text_is_assigning_operator(const char *text);
