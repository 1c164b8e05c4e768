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
	int language;	      /* of the last unit that told, for the shared units of dwz, which do not */
	size_t depth;	      /* of the types that are being read */
	struct arena *output; /* for the types of the trace */
};

void type_table_deinit(struct type_table *table);
/* The type of a variable, member or function; void where it has none. Never NULL. */
const struct source_type *source_type_of(struct type_table *table, struct debug_info *debug,
					 Dwarf_Die *owner);
/* The type that a DIE itself describes. */
const struct source_type *source_type_at(struct type_table *table, struct debug_info *debug,
					 Dwarf_Die declared);
/* Gives the DIE of a DIE's type; false for void. */
bool die_type(Dwarf_Die *owner, Dwarf_Die *type);
/* Looks through typedefs and qualifiers. False if they end in void. */
bool die_peel(Dwarf_Die *type);
/* The same type with its numbers in the other byte order. */
const struct source_type *source_type_big_endian(struct type_table *table, const struct source_type *type);

/* The elements of an array of any dimensions; any other type itself. */
static inline const struct source_type *source_type_innermost(const struct source_type *type)
{
	while (type->kind == SOURCE_ARRAY)
		type = type->target;
	return type;
}

/* dwarf_meaning.c: whether all that the DIE itself says about the meaning of a value is honoured. */
bool die_is_understood(Dwarf_Die *die);
/* Whether it is a typedef or a qualifier that changes no meaning. */
bool die_is_transparent(Dwarf_Die *type);

/* dwarf_array.c */
struct dimension {
	int64_t first;
	uint64_t count;	     /* 0 where that is not a constant */
	uint64_t bit_stride; /* 0 where the DIE gives none */
};

struct dimension dwarf_dimension(const struct type_table *table, Dwarf_Die *subrange);
/* Whether it is wchar_t, char16_t or char32_t, which in C only the name of a typedef tells. */
bool die_is_wide_character(Dwarf_Die type);
void dwarf_type_read_array(struct source_type *type);
/* Fortran's `character(len=5)`. */
void dwarf_type_read_string(struct source_type *type);
/* "[3]", "[-1..1]" or "[]" */
const char *dimension_text(struct dimension dimension, struct arena *arena);

/* dwarf_members.c */
void dwarf_type_read_members(struct source_type *type);
/* type_name.c */
const char *dwarf_type_name(const struct source_type *type);
