/* Small questions about one DIE. */
#pragma once

#include <elfutils/libdw.h>

#include "base/memory.h"

/* An attribute of the DIE, or of those that it completes; 0, false or NULL where there is none. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute);
bool die_flag(Dwarf_Die *die, unsigned attribute);
const char *die_text(Dwarf_Die *die, unsigned attribute);
const char *die_linkage_name(Dwarf_Die *die);
/* As dwarf_formref_die(), but it also finds a type unit in a package. `reference` may be NULL. */
bool die_follow(Dwarf_Attribute *reference, Dwarf_Die *target);
/* Returns the first declaration of what the DIE describes, which all its copies refer to. */
Dwarf_Die die_origin(Dwarf_Die *die);
/* "shop::Cart::total". The caller frees it. */
char *die_qualified_name(Dwarf_Die *die);
/* The DIE of the unit that holds it. */
Dwarf_Die die_unit(Dwarf_Die *die);
/* Moves `scope` to its child that holds `target`. Returns false once that is the target, or there is none. */
bool die_descend(Dwarf_Die *scope, const Dwarf_Die *target);

bool die_is_record(Dwarf_Die *die);
/* The DW_LANG_ code of the unit that declares it, or else of its own; 0 if neither has one. */
int die_language(Dwarf_Die *die);
/* The compiler that made its unit, or "". */
const char *die_producer(Dwarf_Die *die);
/* Whether its unit is in C or assembly, where names have no scopes. */
bool die_is_in_c(Dwarf_Die *die);
/* Whether a location is a list, and not one expression. */
bool attribute_is_list(Dwarf_Attribute *attribute);

/* `child` is each child of a DIE in turn. */
#define die_for_each_child(child, parent)                                                    \
	for (Dwarf_Die child, *more = dwarf_child(parent, &(child)) ? NULL : &(child); more; \
	     more = dwarf_siblingof(more, more) ? NULL : more)
