/* Reads types from DWARF. A pointer's target, a struct's members and all names are read on first use. */
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "expr/source_type.h"

struct dwarf_type {
	struct type_table *table;
	struct debug_info *debug;
	Dwarf_Die die;
	Dwarf_Die declared; /* with its typedefs and qualifiers */
};

/* Holds the types that have been read. Start with `{ .output = arena }`. */
struct type_table {
	struct arena arena;
	struct map by_die;
	size_t depth;	      /* of the types that are being read */
	struct arena *output; /* for the types of the trace */
};

void type_table_deinit(struct type_table *table);
/* The type of a variable, member or function; void where it has none. Never NULL. */
const struct source_type *source_type_of(struct type_table *table, struct debug_info *debug,
					 Dwarf_Die *owner);
/* Gives the DIE of a DIE's type; false for void. */
bool die_type(Dwarf_Die *owner, Dwarf_Die *type);
/* The number of elements in one dimension of an array; 0 where that is not a constant. */
uint64_t source_subrange_count(Dwarf_Die *subrange);

/* dwarf_members.c */
void dwarf_type_read_members(struct source_type *type);
/* Gives a class that is a string its `is_text` and offsets. */
void source_type_recognize_text(struct source_type *type);
/* type_name.c */
const char *dwarf_type_name(const struct source_type *type);
