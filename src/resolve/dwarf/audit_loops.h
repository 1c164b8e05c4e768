/* The part of an audit (audit.h) that is about loops which no longer run once for each round of the source's.
 */
#pragma once

#include "resolve/dwarf/passes.h"

/* Where a loop was wholly unrolled, adds a counter for each copy of the line that follows a later line's
 * call. */
void audit_add_unrolled_copies(const struct landmarks *landmarks, counter_list *counters);
/* Says why the counters may not be passed once in each round, or returns NULL. */
const char *audit_loops(const struct landmarks *landmarks, const counter_list *counters);
