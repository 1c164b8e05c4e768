/*
 * Marks the memory of a value that, at a line, does not hold what the source says. A probe on an address is
 * left as it is: it shows the machine's state.
 */
#pragma once

#include "resolve/value/describe.h"
#include "resolve/value/locals.h"

/* Marks the memory whose stores the optimiser has moved across the site: the value's own, and all that it
 * leads to. */
void holes_mark_global(struct site *site, const char *name, struct value *value);
/* The same for a parameter or a local. It also marks the bytes in the frame that no path has written. */
void holes_mark_variable(struct site *site, const struct variable *variable,
			 const struct described *described, struct value *value);
/* Frees what has been learnt of the site's stores. */
void holes_release(struct site *site);
/* lifetime.c: at a constructor's entry and a destructor's exit, marks the containers that `this` has. */
void holes_mark_this(struct site *site, struct value *this);
