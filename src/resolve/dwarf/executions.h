/*
 * Finds where each execution of a piece of source begins, when all that is known is which instructions came
 * from it. That is all that clang and rustc record, and gcc where it writes no markers (markers.h).
 */
#pragma once

#include "resolve/dwarf/flow.h"

/*
 * `origins` has an item for each instruction: 0 if it is not from the piece, else a number that is equal for
 * instructions from the same line and column. Returns a set of instructions, of which each execution runs
 * exactly one.
 */
bool *executions_find(const struct flow *flow, const uint32_t *origins, bool is_optimised);
