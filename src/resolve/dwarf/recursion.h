/* Recognises a function whose calls of itself the compiler has turned into a loop, or worked out. */
#pragma once

#include "resolve/dwarf/unit.h"

enum recursion {
	RECURSION_KEPT,	   /* or there never was any */
	RECURSION_LOOPED,  /* some calls are rounds of a loop, and do not pass the entry */
	RECURSION_REMOVED, /* neither a call nor a loop is left, so its lines run once too */
};

/* A loop still runs the lines once for each call, so RECURSION_LOOPED is only for the entry. */
enum recursion recursion_of(struct instance *instance, bool is_entry);
