/*
 * Finds the padding that provably never runs, and so may be overwritten: filler, or a gap between sections,
 * that follows a jump or a return and that nothing leads to.
 */
#pragma once

#include "arch/analysis/code_map.h"

/* Where the dead padding after the instruction ends; at the instruction's own end if there is none. */
uint64_t padding_end(const struct code *code, const struct instruction *before);
/* Whether the instruction at `address` is dead padding. */
bool padding_holds(const struct code *code, uint64_t address);
