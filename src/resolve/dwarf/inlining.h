/* The functions that an instruction belongs to, and where in the source each of them is. */
#pragma once

#include "resolve/dwarf/debug_info.h"

struct inlined_place {
	const char *function;
	const char *file; /* NULL if it is not known, and then so is the line */
	uint32_t line;
};

typedef VEC(struct inlined_place) inlined_list;

/*
 * Appends the innermost inlined function first, and the out-of-line one last; nothing where DWARF does not
 * cover the address. The texts are put in the arena.
 */
void debug_info_inlining_at(struct debug_info *debug, uint64_t address, struct arena *arena,
			    inlined_list *places);
