/* Reads from the source where one parameter or local is declared, used and changed. */
#pragma once

#include "resolve/dwarf/unit.h"

enum change_kind {
	CHANGE_DECLARES,
	CHANGE_SETS,	 /* `x = ...` or `x.member = ...` */
	CHANGE_STEPS,	 /* `x++` or `x += ...`, whose result depends on the old value */
	CHANGE_POSSIBLE, /* `&x`, or passing it to what may take a reference */
};

/* A change, with the span of the simple statement or the clause of `for` that makes it. */
struct change {
	enum change_kind kind;
	uint32_t first_line;
	uint32_t first_column;
	uint32_t last_line;
	uint32_t last_column;
};

struct mentions_of_variable {
	VEC(struct change) changes; /* in the order of the source, so the declaration is the first */
	bool has_initialiser;
	uint32_t first_use; /* the line of the first mention after the declaration, or UINT32_MAX */
};

/*
 * `instance` is the copy of the function that declares the variable. Macros are not expanded. Returns false
 * if the source is not at hand, or lacks the declaration. The caller frees `changes` in any case.
 */
bool mentions_find(struct instance *instance, Dwarf_Die *variable, bool is_aggregate,
		   struct mentions_of_variable *found);
/* Whether a row's line and column lie in the change's span. */
bool change_holds(const struct change *change, const struct line_row *row);
