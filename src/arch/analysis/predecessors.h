/* The instructions from which control comes to an address. */
#pragma once

#include "arch/analysis/code_map.h"

/*
 * Lists every direct call and jump that leads there, and the instruction before if that runs on into it.
 * Returns NULL, or else a static text that says why there may be other ways. It may scan: see code_examine().
 */
const char *predecessors_find(struct code *code, uint64_t address, address_list *predecessors);
