/* Finds the copy of a global or thread-local variable that the program really uses. */
#pragma once

#include "resolve/value/site.h"

/*
 * Finds a global as the dynamic linker would bind it for the site's code. `*symbol` gets its definition.
 * Returns false if no object has one.
 */
bool global_by_name(struct site *site, const char *name, struct piece *piece, const struct symbol **symbol);
/* What the site's object defines at that address, under the linker's `name` if it has one. */
struct piece global_at(struct site *site, const char *name, uint64_t address);
/* The same for an offset in the object's thread-local block. */
struct piece thread_local_at(struct site *site, struct object *object, const char *name, uint64_t offset);
/* @SYMBOL */
struct error *global_value(struct site *site, const struct expression *root, struct value *value);
