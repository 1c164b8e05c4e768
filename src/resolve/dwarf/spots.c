/* What finding entries and finding lines have in common. */
#include "resolve/dwarf/spots.h"

#include "resolve/dwarf/die.h"
#include "resolve/dwarf/flow.h"
#include "resolve/elf/names.h"
#include "resolve/elf/symbol_table.h"

#define VARIABLES_SAMPLED 200

uint64_t instance_identity(struct instance *instance)
{
	Dwarf_Die origin = die_origin(&instance->die);
	uint64_t identity = hash_text(0, dwarf_diename(&origin) ?: "");
	identity = hash_text(identity, die_linkage_name(&origin) ?: "");
	identity = hash_text(identity,
			     die_file_path(instance->unit->debug, &instance->die, DW_AT_decl_file) ?: "");
	return hash_number(identity, instance_declared_line(instance));
}

char *instance_name(struct instance *instance, bool with_parameters)
{
	const char *symbol = die_linkage_name(&instance->die);
	char *name = symbol ? name_demangle(symbol, with_parameters) : NULL;
	if (name)
		return name;
	if (die_is_in_c(&instance->die))
		return xstrdup(dwarf_diename(&instance->die) ?: "?");
	return die_qualified_name(&instance->die);
}

/* gcc calls a lambda artificial too. */
bool instance_is_implicit(struct instance *instance)
{
	return die_flag(&instance->die, DW_AT_artificial) &&
	       strcmp(dwarf_diename(&instance->die) ?: "", "operator()") != 0;
}

/* gcc describes the call of a function's split-off rest as a call from the function's own name. */
bool instance_is_rest_of_parent(struct instance *instance)
{
	Dwarf_Die *die = &instance->die;
	return instance_is_inlined(instance) &&
	       instance_call_line(instance) == instance_declared_line(instance) &&
	       die_number(die, DW_AT_call_column) == die_number(die, DW_AT_decl_column) &&
	       instance_identity(instance) == instance_identity(instance_parent(instance));
}

bool address_is_part(struct debug_info *debug, uint64_t address)
{
	const struct symbol *symbol = symbol_table_function_at(debug->symbols, address);
	return symbol && name_suffix_of(symbol->name).is_part;
}

bool function_is_made_by_gcc(struct instance *function)
{
	Dwarf_Die unit = die_unit(&function->die);
	const char *producer = die_text(&unit, DW_AT_producer);
	return producer && !strncmp(producer, "GNU ", 4) && strncmp(producer, "GNU AS", 6) != 0;
}

/* A marker is no instruction, so another row follows it at the same address: the instruction's own, which is
 * no statement, or the next marker. Without markers, only a function's opening row shares its address. */
static bool look_for_markers(struct instance *function)
{
	const struct line_table *table = unit_lines(function->unit);
	scoped_vec range_list ranges = { 0 };
	die_ranges(function->unit->debug, &function->die, &ranges);
	vec_for_each(range, &ranges) {
		line_table_for_each(row, table, range->start, range->end) {
			if (row->view && (!row->is_statement || row->view > 1))
				return true;
		}
	}
	return false;
}

bool function_has_markers(struct instance *function)
{
	if (!function->is_examined)
		function->has_markers = function_is_made_by_gcc(function) && look_for_markers(function);
	function->is_examined = true;
	return function->has_markers;
}

static bool has_location_list(Dwarf_Die *scope, unsigned depth)
{
	die_for_each_child(child, scope) {
		Dwarf_Attribute location;
		int tag = dwarf_tag(&child);
		if (dwarf_attr(&child, DW_AT_location, &location) && attribute_is_list(&location))
			return true;
		if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
		    depth < DIE_DEPTH_LIMIT && has_location_list(&child, depth + 1))
			return true;
	}
	return false;
}

/* Counts the variables in a scope, and those among them that are not simply in the frame. */
static void count_variables(Dwarf_Die *scope, unsigned depth, size_t *all, size_t *moving)
{
	die_for_each_child(child, scope) {
		Dwarf_Attribute location;
		Dwarf_Op *ops;
		size_t count;
		int tag = dwarf_tag(&child);
		if (dwarf_attr(&child, DW_AT_location, &location)) {
			++*all;
			*moving += attribute_is_list(&location) ||
				   dwarf_getlocation(&location, &ops, &count) || !count ||
				   (ops->atom != DW_OP_fbreg && ops->atom != DW_OP_addr &&
				    ops->atom != DW_OP_addrx);
		} else if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
			   depth < DIE_DEPTH_LIMIT && *all < VARIABLES_SAMPLED) {
			count_variables(&child, depth + 1, all, moving);
		}
	}
}

/* rustc does not say whether it has optimised a unit. Unoptimised code keeps nearly all its variables in
 * frames. */
static bool looks_optimised(struct unit *unit)
{
	size_t all = 0;
	size_t moving = 0;
	bool has_inlined = false;
	for (size_t i = 0; i < unit->instances.count && all < VARIABLES_SAMPLED; i++) {
		has_inlined |= instance_is_inlined(&unit->instances.items[i]);
		if (!instance_is_inlined(&unit->instances.items[i]))
			count_variables(&unit->instances.items[i].die, 0, &all, &moving);
	}
	return all ? 2 * moving > all : has_inlined;
}

bool function_is_rearranged(struct instance *function)
{
	/* gcc leaves some optimised functions without markers, but only optimised variables move about. */
	if (function_is_made_by_gcc(function))
		return function_has_markers(function) || has_location_list(&function->die, 0);
	if (dwarf_hasattr(&function->die, DW_AT_call_all_calls) ||
	    dwarf_hasattr(&function->die, DW_AT_GNU_all_call_sites))
		return true;
	struct unit *unit = function->unit;
	Dwarf_Die root = die_unit(&function->die);
	if (!unit->is_examined)
		unit->looks_optimised = dwarf_srclang(&root) == DW_LANG_Rust && looks_optimised(unit);
	unit->is_examined = true;
	return unit->looks_optimised;
}

bool row_opens_function(struct instance *function, const struct line_row *row)
{
	return row->view == 0 && row->address == instance_entry(function);
}

void spot_narrow_to_fall_through(struct spot *spot, const struct flow *flow)
{
	const struct semantics *before = &flow->nodes.items[flow_from(flow, spot->address) - 1].instruction;
	/* After a call there is nothing to patch that only falls through: the callee returns to the label
	 * itself. */
	spot->after = before->kind == INSTRUCTION_CALL ? 0 : before->address;
	spot->caveat = spot->after ? NULL : spot->caveat ?: SPOT_SHARED_CAVEAT;
}
