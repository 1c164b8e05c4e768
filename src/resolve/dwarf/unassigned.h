/* Finds the bytes of a variable in the frame that no path to a place has written. */
#pragma once

#include "resolve/dwarf/accesses.h"
#include "resolve/dwarf/position.h"

typedef VEC(struct extent) extent_list;

struct frame_variable {
	struct extent extent;
	struct extent object; /* what it is a part of; whoever has the address of that can write it */
	Dwarf_Die *scope;
	struct position declaration; /* with no line, unless it is known to begin the variable's life */
	bool has_array;
};

/* Appends, by address, the parts of the variable that are unwritten before the instruction on every path. */
void find_unassigned(const struct accesses *accesses, uint32_t index, const struct frame_variable *variable,
		     extent_list *unassigned);
