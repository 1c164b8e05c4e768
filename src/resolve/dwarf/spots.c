/* What finding entries and finding lines have in common. */
#include "resolve/dwarf/spots.h"

#include "resolve/dwarf/die.h"
#include "resolve/dwarf/flow.h"
#include "resolve/elf/names.h"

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

/* gcc describes the call of a function's split-off rest as a call from the function's own name. */
bool instance_is_rest_of_parent(struct instance *instance)
{
	Dwarf_Die *die = &instance->die;
	return instance_is_inlined(instance) &&
	       instance_call_line(instance) == instance_declared_line(instance) &&
	       die_number(die, DW_AT_call_column) == die_number(die, DW_AT_decl_column) &&
	       instance_identity(instance) == instance_identity(instance_parent(instance));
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

bool function_is_rearranged(struct instance *function)
{
	/* gcc leaves some optimised functions without markers, but only optimised variables move about. */
	if (function_is_made_by_gcc(function))
		return function_has_markers(function) || has_location_list(&function->die, 0);
	return (dwarf_hasattr(&function->die, DW_AT_call_all_calls) ||
		dwarf_hasattr(&function->die, DW_AT_GNU_all_call_sites));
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
