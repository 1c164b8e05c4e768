/*
 * What a function's outline says about one of its lines, or about its entry: which other lines run only if it
 * does, and whether it is in a loop. Without an outline, the stretch is the line alone, and claims nothing.
 */
#pragma once

#include "resolve/dwarf/outline.h"

struct stretch {
	const struct outline *outline;	   /* or NULL */
	const struct statement *statement; /* or NULL */
	uint32_t line;			   /* 0 for the entry */
	/*
	 * The lines from `first` to `last` run only together with this one. Those before `own_first` are
	 * earlier statements that always lead on to it. Its own statement lasts to `own_last`.
	 */
	uint32_t first;
	uint32_t own_first;
	uint32_t own_last;
	uint32_t last;
	uint32_t unknown_last; /* the lines after `last`, up to this one, may or may not depend on it */
	/* Unless 0, a branch on a line from this one up to `first` decides whether the stretch runs. */
	uint32_t guard_first;
	bool begins_function;	      /* it runs whenever the function is called */
	bool is_loop;		      /* the rounds of a loop within its own statement are one execution */
	bool may_repeat;	      /* while the out-of-line function runs once */
	bool may_repeat_untested;     /* so that no branch of another line shows where a round ends */
	const struct statement *loop; /* the innermost of its function in which it goes round, or NULL */
	bool is_in_callers_loop;
};

void stretch_init(struct stretch *stretch, struct instance *copy, uint32_t line);
/* Adds what the places of a further copy's calls say. */
void stretch_add_copy(struct stretch *stretch, struct instance *copy);
