/* Each group of a sheet as a stack of names, which is what flame graphs and profiles are made of. */
#pragma once

#include "analyze/stat/tables.h"

struct stack_frame {
	const char *name; /* with no control character */
	const char *file; /* or NULL */
	uint32_t line;
};

struct stack {
	const struct shown_table *shown;
	const struct group *group;
	VEC(struct stack_frame) frames; /* the outermost first */
};

/* Calls `visit` for each group that is shown, and for the rest of each table. */
void sheet_visit_stacks(const struct sheet *sheet, void (*visit)(void *context, const struct stack *stack),
			void *context);
