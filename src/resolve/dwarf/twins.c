/*
 * Of two functions with the same code, gcc's -fipa-icf keeps one and sends the other's callers there. If the
 * other must have an address of its own, it becomes a wrapper: a jump to the first, or a copy of it. The only
 * sign of a wrapper is that it lies in a unit and yet has no DIE with an address.
 */
#include "resolve/dwarf/twins.h"

#include "arch/semantics.h"
#include "base/text.h"
#include "resolve/dwarf/spots.h"
#include "resolve/elf/names.h"

/* The sizes of a function and its copy differ only by padding and the lengths of jumps. */
#define SIZE_SLACK 48

struct shape {
	uint64_t hash; /* equal for copies of a function, wherever they lie */
	uint64_t jump; /* where it goes, if it does nothing but jump; else 0 */
};

static struct shape shape_of(const struct object *object, const struct symbol *symbol)
{
	struct shape shape = { 0 };
	struct cursor code = object_bytes_from(object, symbol->address);
	const uint8_t *start = code.at;
	struct semantics instruction;
	size_t count = 0;
	for (uint64_t offset = 0;
	     offset < symbol->size && semantics_decode(&code, symbol->address + offset, &instruction);
	     offset = (uint64_t)(code.at - start)) {
		if (instruction.kind == INSTRUCTION_PADDING)
			continue;
		shape.hash = hash_number(shape.hash, instruction.kind);
		if (instruction.kind == INSTRUCTION_CALL || instruction.kind == INSTRUCTION_STORE)
			shape.hash = hash_number(shape.hash, instruction.target);
		shape.hash = hash_number(shape.hash, instruction.writes.registers);
		/* So short an instruction holds no address, and has the same bytes wherever it lies. */
		if (instruction.kind == INSTRUCTION_PLAIN && code.at - start - offset <= sizeof(uint32_t))
			shape.hash =
				hash_bytes(shape.hash, start + offset, (size_t)(code.at - start) - offset);
		shape.jump = count++ <= 1 && instruction.kind == INSTRUCTION_JUMP ? instruction.target : 0;
	}
	return shape;
}

typedef VEC(const struct symbol *) function_list;

/* `hashes` has that of each described function, or 0 until it is needed. */
static void pair_wrapper(struct debug_info *debug, const struct symbol *wrapper,
			 const function_list *described, uint64_t *hashes)
{
	struct shape shape = shape_of(debug->object, wrapper);
	vec_for_each(each, described) {
		const struct symbol *function = *each;
		uint64_t *hash = &hashes[each - described->items];
		bool is_as_long = MAX(function->size, wrapper->size) - MIN(function->size, wrapper->size) <=
				  MIN(SIZE_SLACK, wrapper->size / 4);
		if (is_as_long && !*hash)
			*hash = shape_of(debug->object, function).hash;
		if (shape.jump != function->address && (!is_as_long || *hash != shape.hash))
			continue;
		map_put(&debug->twins, function->address, (uintptr_t)wrapper);
		map_put(&debug->twins, wrapper->address, (uintptr_t)function);
	}
}

static void find_twins(struct unit *unit, const struct symbol_table *symbols)
{
	scoped_vec range_list ranges = { 0 };
	scoped_vec function_list described = { 0 };
	scoped_vec function_list wrappers = { 0 };
	die_ranges(unit->debug, &unit->die, &ranges);
	vec_for_each(range, &ranges) {
		const struct symbol *end = symbol_table_from(symbols, range->end);
		for (const struct symbol *symbol = symbol_table_from(symbols, range->start); symbol < end;
		     symbol++) {
			/* A thunk (_ZT) is no function of the source. */
			if (symbol->kind != SYMBOL_FUNCTION || !symbol->size ||
			    starts_with(symbol->name, "_ZT") || name_suffix_of(symbol->name).is_cold)
				continue;
			function_list *list =
				unit_function_at(unit, symbol->address) ? &described : &wrappers;
			vec_push(list, symbol);
		}
	}
	scoped_free uint64_t *hashes = xalloc(described.count + 1, sizeof(*hashes));
	vec_for_each(wrapper, &wrappers)
		pair_wrapper(unit->debug, *wrapper, &described, hashes);
}

const struct symbol *twin_of(struct debug_info *debug, uint64_t entry)
{
	struct unit *unit = unit_at(debug, entry);
	if (unit && !unit->knows_twins && unit_read_instances(unit) && unit->instances.count &&
	    function_is_made_by_gcc(unit->instances.items))
		find_twins(unit, debug->symbols);
	if (unit)
		unit->knows_twins = true;
	return (const struct symbol *)map_get(&debug->twins, entry);
}

bool unit_defines_another(struct instance *function, const char *name)
{
	Dwarf_Die origin = die_origin(&function->die);
	Dwarf_Die root = die_unit(&origin);
	die_for_each_child(child, &root) {
		if (dwarf_tag(&child) == DW_TAG_subprogram && !dwarf_hasattr(&child, DW_AT_declaration) &&
		    !strcmp(dwarf_diename(&child) ?: "", name) && die_origin(&child).addr != origin.addr)
			return true;
	}
	return false;
}
