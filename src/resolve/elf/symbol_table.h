/* The defined symbols of an object, merged from several ELF tables. A zeroed table is empty. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "resolve/elf/dynamic.h"

struct symbol_table {
	struct arena arena;
	VEC(struct symbol) symbols; /* by address, then name */
	bool has_mangled;
	struct map by_stem; /* from the hash of a name up to any dot, to its first symbol, counted from 1 */
	uint32_t *next_by_stem; /* likewise, from each symbol to the next */
};

void symbol_table_deinit(struct symbol_table *table);
/* Fills an empty table from the object's own .dynsym and .symtab. */
void symbol_table_read(struct symbol_table *table, const struct object *object);
/* The same, with the .symtab of another file too, which must outlive the table. */
void symbol_table_merge(struct symbol_table *table, struct object *object, Elf *elf);

/* The next symbol of that name, in any version; `after` is NULL for the first. */
const struct symbol *symbol_table_next_named(struct symbol_table *table, const char *name,
					     const struct symbol *after);
/* Like symbol_table_next_named(), but also gives NAME.SUFFIX, and rarely a name with the same hash. */
const struct symbol *symbol_table_next_akin(struct symbol_table *table, const char *name,
					    const struct symbol *after);
/* The first of the symbols at or above an address; the end of the table if there is none. */
const struct symbol *symbol_table_from(const struct symbol_table *table, uint64_t address);
/* The function that an address is in, by the plainest of its names; or NULL. */
const struct symbol *symbol_table_function_at(const struct symbol_table *table, uint64_t address);
/* The same for a variable. A symbol with no size, such as the linker's `_end`, is none. */
const struct symbol *symbol_table_variable_at(const struct symbol_table *table, uint64_t address);

/* The table behind object_symbols(). */
struct symbol_table *object_symbol_table(struct object *object);
