/* The tables that the loader reads, found as it finds them: through PT_DYNAMIC, with no need of sections. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "resolve/elf/object.h"

/* A table that the file lacks is empty. One whose size is not stated runs to the end of its segment. */
struct dynamic {
	struct cursor strings;
	struct cursor symbols;
	uint64_t symbols_address;
	size_t symbol_count;
	struct cursor symbol_versions;
	struct map version_names; /* by the number in `symbol_versions` */
	struct cursor relocations;
	struct cursor jump_relocations;
	struct cursor packed_relocations;
	uint64_t init; /* the functions that the loader calls, or 0 */
	uint64_t fini;
	const char *soname;
};

struct dynamic_symbol {
	Elf64_Sym entry;
	const char *name;
	const char *version; /* or NULL */
	bool is_default;
};

void dynamic_init(struct dynamic *dynamic, const struct object *object, struct cursor entries);
const struct dynamic *object_dynamic(const struct object *object);
void dynamic_deinit(struct dynamic *dynamic);
bool dynamic_symbol_at(const struct dynamic *dynamic, size_t index, struct dynamic_symbol *symbol);
