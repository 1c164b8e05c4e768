/* What finding entries and finding lines have in common. */
#include "resolve/dwarf/spots.h"

#include "resolve/dwarf/die.h"
#include "resolve/dwarf/executions.h"
#include "resolve/dwarf/merged_code.h"
#include "resolve/elf/names.h"

uint64_t instance_identity(struct instance *instance)
{
	Dwarf_Die origin = die_origin(&instance->die);
	uint64_t identity = hash_text(0, dwarf_diename(&origin) ?: "");
	identity = hash_text(identity, die_linkage_name(&origin) ?: "");
	identity = hash_text(identity,
			     die_file_path(instance->unit->debug, &instance->die, DW_AT_decl_file) ?: "");
	return hash_number(identity, die_number(&instance->die, DW_AT_decl_line));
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
	       die_number(die, DW_AT_call_line) == die_number(die, DW_AT_decl_line) &&
	       die_number(die, DW_AT_call_column) == die_number(die, DW_AT_decl_column) &&
	       instance_identity(instance) == instance_identity(instance_parent(instance));
}

static bool is_made_by_gcc(struct instance *function)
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
		function->has_markers = is_made_by_gcc(function) && look_for_markers(function);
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
	if (is_made_by_gcc(function))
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

void origins_set(const struct flow *flow, uint32_t *origins, struct code_range range, uint32_t origin)
{
	for (uint32_t i = flow_from(flow, range.start);
	     i < flow->nodes.count && flow->nodes.items[i].instruction.address < range.end; i++) {
		/* Padding inherits the line before it, and does not count. But with gcc a lone nop may be a
		 * whole line. */
		bool is_alignment = flow->nodes.items[i].instruction.kind == INSTRUCTION_PADDING &&
				    flow->nodes.items[i].instruction.address != range.start;
		origins[i] = is_alignment ? 0 : origin;
	}
}

void origins_set_inlined(const struct flow *flow, uint32_t *origins, struct instance *instance)
{
	const struct line_table *table = unit_lines(instance->unit);
	scoped_vec range_list ranges = { 0 };
	die_ranges(instance->unit->debug, &instance->die, &ranges);
	vec_for_each(range, &ranges) {
		origins_set(flow, origins, *range, UINT32_MAX);
		line_table_for_each(row, table, range->start, range->end) {
			struct code_range covered = { row->address,
						      MIN(range->end, line_table_end_of(table, row)) };
			/* Two calls of one inlined function are no copies of each other. */
			uint64_t origin =
				hash_number((uint64_t)(instance_at(instance, row->address) - instance),
					    (uint64_t)row->line << 16 | row->column);
			origins_set(flow, origins, covered, (uint32_t)origin | 1);
		}
	}
}

void spots_of_origins(const struct flow *flow, const uint32_t *origins, const uint32_t *whole,
		      struct spot pattern, spot_list *spots)
{
	struct instance *function = instance_function(pattern.instance);
	scoped_free bool *starts = executions_find(flow, origins, function_is_rearranged(function));
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		if (!starts[i] || (whole && merged_is_part_of(flow, i, whole)))
			continue;
		pattern.address = flow->nodes.items[i].instruction.address;
		const struct line_row *row = line_table_covering(unit_lines(function->unit), pattern.address);
		pattern.view = row && row->address == pattern.address ? row->view : 0;
		pattern.may_miss = merged_call_follows(flow, origins, i);
		vec_push(spots, pattern);
	}
}
