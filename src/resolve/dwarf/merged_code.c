/*
 * Where two paths have equal instructions, clang keeps one copy, before the paths part or after they join.
 *
 * If both came from inlined copies of one function, newer clang describes what it kept as a third copy,
 * called from line 0. That is called a fragment here. Counting it as a call would count each call twice.
 *
 * If they came from different lines, what it kept has line 0. Where that is a call, it may be all that one
 * path had of a line, and nothing then shows that the line runs there. The only sign is a copy of the line
 * that is still whole, and calls the same function just before.
 */
#include "resolve/dwarf/merged_code.h"

#include "resolve/dwarf/die.h"

#define MERGED_CALL_REACH 32 /* instructions */

static bool has_parameters(Dwarf_Die *function)
{
	die_for_each_child(child, function) {
		if (dwarf_tag(&child) == DW_TAG_formal_parameter)
			return true;
	}
	return false;
}

/* Calls that were merged before they were inlined come from line 0 too, but have their parameters. */
bool instance_is_fragment(struct instance *instance)
{
	for (; instance_is_inlined(instance); instance = instance_parent(instance)) {
		if (instance_call_line(instance))
			continue;
		Dwarf_Die origin = die_origin(&instance->die);
		if (has_parameters(&origin) && !has_parameters(&instance->die))
			return true;
	}
	return false;
}

bool instance_completes(struct instance *whole, struct instance *fragment)
{
	return instance_is_inlined(whole) &&
	       die_origin(&whole->die).addr == die_origin(&fragment->die).addr &&
	       !instance_is_fragment(whole);
}

bool merged_is_part_of(const struct flow *flow, uint32_t index, const uint32_t *origins)
{
	scoped_free bool *stops = flow_new_set(flow);
	scoped_free bool *before = flow_new_set(flow);
	scoped_free bool *after = flow_new_set(flow);
	bool has_any = false;
	for (uint32_t i = 0; i < flow->nodes.count; i++)
		has_any |= stops[i] = origins[i];
	flow_reach_from(flow, flow->entry, stops, before);
	if (!has_any || !before[index])
		return has_any;
	flow_reach_after(flow, index, stops, after);
	bool meets_one = false;
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		if (after[i] && !stops[i] && (i == index || flow_leaves_at(flow, i)))
			return false;
		meets_one |= after[i] && stops[i];
	}
	return meets_one;
}

bool merged_call_follows(const struct flow *flow, const uint32_t *origins, uint32_t start)
{
	const struct line_table *table = unit_lines(flow->function->unit);
	uint64_t callee = 0;
	bool has_joined = false;
	uint32_t index = start;
	for (unsigned i = 0; i < MERGED_CALL_REACH && index != FLOW_NONE; i++) {
		const struct flow_node *node = &flow->nodes.items[index];
		has_joined |= index != start && node->is_target;
		if (node->instruction.kind == INSTRUCTION_CALL && has_joined) {
			const struct line_row *row = line_table_covering(table, node->instruction.address);
			return row && !row->line && callee && node->instruction.target == callee;
		}
		if (node->instruction.kind == INSTRUCTION_BRANCH)
			break;
		if (node->instruction.kind == INSTRUCTION_CALL && origins[index])
			callee = node->instruction.target;
		index = node->instruction.kind == INSTRUCTION_JUMP ? node->target : node->next;
	}
	return false;
}
