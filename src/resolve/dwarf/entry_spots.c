/* Where a copy of a function is entered. */
#include "resolve/dwarf/die.h"
#include "resolve/dwarf/flow.h"
#include "resolve/dwarf/marker_copies.h"
#include "resolve/dwarf/merged_code.h"

static bool ranges_hold(const range_list *ranges, uint64_t address)
{
	vec_for_each(range, ranges) {
		if (address >= range->start && address < range->end)
			return true;
	}
	return false;
}

/* Returns a caveat if gcc merged the ends of two copies, so that one's marker lies on a path of the other. */
static const char *check_for_merging(struct instance *function, const range_list *ranges, uint64_t address)
{
	const struct flow *flow = function_flow(function);
	uint32_t index = flow_from(flow, address);
	if (!index || index >= flow->nodes.count || flow->nodes.items[index - 1].next != index ||
	    ranges_hold(ranges, flow->nodes.items[index - 1].instruction.address))
		return NULL;
	vec_for_each(node, &flow->nodes) {
		if (node->target == index && node->instruction.kind == INSTRUCTION_BRANCH &&
		    ranges_hold(ranges, node->instruction.address))
			return "the compiler merged the beginning of one copy with the middle of another, so "
			       "a call may be "
			       "recorded twice; a line of the function is safer";
	}
	return NULL;
}

/*
 * DW_AT_entry_pc names one entry, but unrolling and jump threading copy code after it was inlined. Each copy
 * has a marker at the position of the function's name.
 */
static void add_marked_entries(struct instance *instance, spot_list *spots)
{
	struct instance *function = instance_function(instance);
	const struct line_table *table = unit_lines(instance->unit);
	const char *path = die_file_path(instance->unit->debug, &instance->die, DW_AT_decl_file);
	uint64_t line = instance_declared_line(instance);
	uint64_t column = die_number(&instance->die, DW_AT_decl_column);
	struct spot stated = { instance, instance_entry(instance), instance_entry_view(instance),
			       .is_entry = true };
	bool has_copies = false;
	scoped_vec range_list ranges = { 0 };
	die_ranges(instance->unit->debug, &instance->die, &ranges);
	vec_for_each(range, &ranges) {
		line_table_for_each(row, table, range->start, range->end + 1) {
			if (row->is_statement && row->line == line && column && row->column == column &&
			    row->address != stated.address &&
			    unit_file_path(instance->unit, row->file) == path &&
			    !row_opens_function(function, row) &&
			    instance_of_row(function, row) == instance) {
				struct spot copy = { instance, row->address, row->view, .is_entry = true };
				copy.caveat = check_for_merging(function, &ranges, row->address);
				marker_add_spot(row, copy, spots);
				has_copies = true;
			}
		}
	}
	bool is_stated = dwarf_hasattr(&instance->die, DW_AT_entry_pc) || !has_copies;
	if (!is_stated || unit_function_at(instance->unit, stated.address) != function)
		return;
	const struct line_row *marker = line_table_at(table, stated.address, stated.view);
	if (marker && marker->is_statement)
		marker_add_spot(marker, stated, spots);
	else
		vec_push(spots, stated);
}

void spots_of_entry(struct instance *instance, spot_list *spots)
{
	if (!instance_is_inlined(instance)) {
		vec_push(spots, (struct spot){ instance, instance_entry(instance), .is_entry = true });
	} else if (instance_is_rest_of_parent(instance)) {
		return;
	} else if (function_has_markers(instance_function(instance))) {
		add_marked_entries(instance, spots);
	} else {
		spots_of_first_instructions(instance, spots);
	}
}
