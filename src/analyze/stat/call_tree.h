/* The groups of a table that is keyed by a backtrace, as a tree from the probed function to its callers. */
#pragma once

#include "analyze/stat/tables.h"

struct tree_line {
	const char *text;	   /* with the branches before it */
	const struct group *total; /* of the branch that begins here; NULL where the branch only goes on */
	long double weight;
	bool is_partial;
};

/* Whether any group of the table has a backtrace among its keys. */
bool call_tree_is_wanted(const struct shown_table *shown);
/* Calls `visit` for each line. A branch is shown if one of the table's top groups is in it. */
void call_tree_visit(const struct sheet *sheet, const struct shown_table *shown,
		     void (*visit)(void *context, const struct tree_line *line), void *context);
