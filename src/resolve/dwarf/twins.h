/* Finds the functions that gcc merged because they have the same code, although each kept an address. */
#pragma once

#include "resolve/dwarf/unit.h"
#include "resolve/elf/symbol_table.h"

/* Another function whose calls may go to the one at `entry`, or that may get this one's calls; or NULL. */
const struct symbol *twin_of(struct debug_info *debug, uint64_t entry);
/* Whether the unit defines a function of that name other than `function`, with or without code. */
bool unit_defines_another(struct instance *function, const char *name);
