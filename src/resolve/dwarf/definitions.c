/* Indexes, by name, the variables and the types that are defined outside functions. */
#include "resolve/dwarf/die.h"
#include "resolve/dwarf/unit.h"
#include "resolve/elf/names.h"

struct definition {
	Dwarf_Die die;
	uint32_t next; /* with the same hash, counted from 1 */
};

struct indexing {
	struct definition_index *index;
	bool (*is_wanted)(Dwarf_Die *die);
	struct map visited; /* units, which dwz lets many others import */
};

static bool is_defined_variable(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_variable &&
	       (dwarf_hasattr(die, DW_AT_location) || dwarf_hasattr(die, DW_AT_const_value));
}

static bool is_complete_type(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	return (die_is_record(die) || tag == DW_TAG_enumeration_type || tag == DW_TAG_typedef ||
		tag == DW_TAG_base_type) &&
	       !dwarf_hasattr(die, DW_AT_declaration);
}

static void add_definition(struct definition_index *index, Dwarf_Die *die)
{
	const char *name = dwarf_diename(die);
	if (!name)
		return;
	uint64_t hash = hash_text(0, name);
	vec_push(&index->definitions, (struct definition){ *die, (uint32_t)map_get(&index->by_name, hash) });
	map_put(&index->by_name, hash, index->definitions.count);
}

static void index_unit(struct indexing *indexing, Dwarf_Die *unit, unsigned depth);

static void index_children(struct indexing *indexing, Dwarf_Die *parent, bool has_scopes, unsigned depth)
{
	if (depth++ > DIE_DEPTH_LIMIT)
		return;
	die_for_each_child(child, parent) {
		int tag = dwarf_tag(&child);
		Dwarf_Attribute import;
		Dwarf_Die imported;
		if (indexing->is_wanted(&child))
			add_definition(indexing->index, &child);
		if (tag == DW_TAG_namespace || (has_scopes && die_is_record(&child)))
			index_children(indexing, &child, has_scopes, depth);
		else if (tag == DW_TAG_imported_unit &&
			 dwarf_formref_die(dwarf_attr(&child, DW_AT_import, &import), &imported))
			index_unit(indexing, &imported, depth);
	}
}

static void index_unit(struct indexing *indexing, Dwarf_Die *unit, unsigned depth)
{
	if (map_get(&indexing->visited, (uintptr_t)unit->addr))
		return;
	map_put(&indexing->visited, (uintptr_t)unit->addr, 1);
	index_children(indexing, unit, !die_is_in_c(unit), depth);
}

static void build_index(struct debug_info *debug, struct indexing *indexing)
{
	vec_reserve(&indexing->index->definitions, 0);
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;
	while (!dwarf_get_units(debug->reader.dwarf, unit, &unit, NULL, NULL, &root, NULL))
		index_unit(indexing, &root, 0);
	vec_for_each(skeleton, &debug->units) {
		if (skeleton->is_split && unit_root(skeleton, &root))
			index_unit(indexing, &root, 0);
	}
	map_deinit(&indexing->visited);
}

static void find(struct debug_info *debug, struct indexing *indexing, const char *name, die_list *found)
{
	struct definition_index *index = indexing->index;
	if (!index->definitions.items)
		build_index(debug, indexing);
	const char *plain = name_last_part(name);
	size_t first = found->count;
	for (size_t number = map_get(&index->by_name, hash_text(0, plain)); number;) {
		struct definition *definition = &index->definitions.items[number - 1];
		number = definition->next;
		if (strcmp(dwarf_diename(&definition->die), plain) != 0)
			continue;
		scoped_free char *qualified = plain != name ? die_qualified_name(&definition->die) : NULL;
		if (!qualified || name_fit(name, qualified) != FIT_NONE)
			vec_push(found, definition->die);
	}
	/* The hash chain runs from the last unit to the first, so reverse what was found. */
	for (size_t end = found->count; first + 1 < end; first++, end--) {
		Dwarf_Die swapped = found->items[first];
		found->items[first] = found->items[end - 1];
		found->items[end - 1] = swapped;
	}
}

void debug_info_find_variables(struct debug_info *debug, const char *name, die_list *found)
{
	find(debug, &(struct indexing){ .index = &debug->variables, .is_wanted = is_defined_variable }, name,
	     found);
}

void debug_info_find_types(struct debug_info *debug, const char *name, die_list *found)
{
	find(debug, &(struct indexing){ .index = &debug->types, .is_wanted = is_complete_type }, name, found);
}
