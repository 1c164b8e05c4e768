/*
 * A compiler that works out an inlined call, or shares its result with another, may drop every record of it.
 * The copies that are left then look right, and only the source shows that one is missing.
 */
#pragma once

#include "resolve/dwarf/unit.h"

/* Whether the source of the copy's unit calls its function at a place where the code has no such call. */
bool lost_calls_exist(struct instance *copy);
