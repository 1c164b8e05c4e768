/* Tells the calls that never return, after which the next instruction belongs to some other path. */
#pragma once

#include "arch/semantics.h"
#include "resolve/dwarf/unit.h"

/* False only if it is certain that the call, which lies in the unit, never returns. */
bool call_may_return(struct unit *unit, const struct semantics *call);
/* The name of the library's function that the call reaches through the linker's table, or NULL. */
const char *call_imported_name(struct debug_info *debug, const struct semantics *call);
