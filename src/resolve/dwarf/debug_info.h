/* An object's DWARF, wherever it is kept, with the indexes that Sonde builds over it. Not thread-safe. */
#pragma once

#include <elfutils/libdw.h>

#include "base/vec.h"
#include "resolve/place.h"

struct debug_info;

/*
 * Fails with ERROR_NOT_FOUND if there is none, naming the package or flag that brings it, and with another
 * kind if it is from another build or libdw cannot read it. The object owns the result. Addresses are the
 * object's own.
 */
struct error *debug_info_open(struct object *object, const struct resolve_options *options,
			      struct debug_info **debug);
/* Returns NULL in place of an error. That is quicker, since finding the package to name is slow. */
struct debug_info *debug_info_if_any(struct object *object, const struct resolve_options *options);
/* Why debug information that exists cannot be used, or NULL. */
const char *debug_info_obstacle(struct object *object, const struct resolve_options *options);
/* Whether a separate file that the object's debug information or symbols came from has changed since. */
bool debug_info_has_changed(const struct object *object);
/* Drops all that was read from such files, so the next use searches again. No pointer into it may remain. */
void debug_info_forget(struct object *object);
Dwarf *debug_info_dwarf(const struct debug_info *debug);

typedef VEC(Dwarf_Die) die_list;

/*
 * The scopes around a site, innermost first: blocks, inlined calls, the out-of-line function, and last its
 * unit (the split one, if any). Where an inlined call begins or ends at the address, the site's view and
 * `is_inlined` decide whether it is among them. Empty where DWARF does not cover the address.
 */
void debug_info_scopes(struct debug_info *debug, const struct place_site *site, die_list *scopes);

/* Definitions in any unit, by plain or qualified name: variables outside functions, or complete types. */
void debug_info_find_variables(struct debug_info *debug, const char *name, die_list *found);
void debug_info_find_types(struct debug_info *debug, const char *name, die_list *found);

struct debug_line {
	uint64_t address;
	int view;
	const char *file;
	int line;
};

typedef VEC(struct debug_line) debug_line_list;

/* The statements that begin within a function or block, by address. */
void debug_info_lines_in(struct debug_info *debug, Dwarf_Die *scope, debug_line_list *lines);
/* Whether a statement begins at the address, or a function's prologue ends there. Downloads nothing. */
bool debug_info_begins_statement(struct object *object, uint64_t address);
/* Where the out-of-line function has stored its parameters in its frame, as unoptimised code does. */
uint64_t debug_info_prologue_end(struct debug_info *debug, Dwarf_Die *function);
