/* Where in the source an instruction comes from, in a form that can be compared across inlined calls. */
#pragma once

#include "resolve/dwarf/unit.h"

struct position {
	struct instance *instance;
	uint32_t line; /* 0 if the compiler gave none */
	uint32_t column;
};

struct position position_at(struct instance *function, uint64_t address);
/* Replaces positions by those of the inlined calls around them, until both are in one copy of a function. */
void positions_lift(struct position *a, struct position *b);
