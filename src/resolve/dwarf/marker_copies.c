/*
 * gcc copies a statement's marker wherever it copies the statement, and an execution should pass only one
 * copy. There are two ways in which it can pass two.
 *
 * gcc may split a function into a head and a rest (NAME.part). The markers with which the rest begins then
 * also stay behind in the head, just before it enters the rest. Those in the head are left out.
 *
 * A marker whose statement has no instruction on some path can stand just before a label, and so share its
 * address. Rows do not say on which side of a label they stand. But if every jump to the label comes from an
 * execution that another copy has counted, the marker can only be meant for the path that falls through.
 */
#include "resolve/dwarf/marker_copies.h"

#include "resolve/dwarf/die.h"
#include "resolve/dwarf/flow.h"

/* How many instructions may lie between a marker and the rest that repeats it. */
#define HEAD_LIMIT 32

static bool is_same_position(struct unit *unit, const struct line_row *a, struct unit *other_unit,
			     const struct line_row *b)
{
	return a->line == b->line && a->column == b->column &&
	       unit_file_path(unit, a->file) == unit_file_path(other_unit, b->file);
}

static const struct line_row *next_marker(struct unit *unit, const struct line_row *row)
{
	while (row++ < vec_last(&unit_lines(unit)->rows)) {
		if (row->is_statement)
			return row;
	}
	return NULL;
}

bool marker_opens_rest(struct instance *function, const struct line_row *row)
{
	instance_for_each(instance, function) {
		if (instance_is_inlined(instance) && instance_call_line(instance) == row->line &&
		    die_number(&instance->die, DW_AT_decl_column) == row->column &&
		    instance_is_rest_of_parent(instance) && instance_of_row(function, row) == instance)
			return true;
	}
	return false;
}

/* Whether the markers from `first` to `last` come again among the first that follow `opening`. */
static bool are_repeated(struct unit *unit, const struct line_row *first, const struct line_row *last,
			 struct unit *rest_unit, const struct line_row *opening)
{
	const struct line_row *again = opening;
	for (const struct line_row *row = first; row && row <= last; row = next_marker(unit, row)) {
		again = again ? next_marker(rest_unit, again) : NULL;
		if (!again || !is_same_position(unit, row, rest_unit, again))
			return false;
	}
	return true;
}

/* Whether a run of markers that includes `marker` and ends at `last` is repeated after `opening`. */
static bool is_repeated(struct unit *unit, const struct line_row *marker, const struct line_row *last,
			struct unit *rest_unit, const struct line_row *opening)
{
	const struct line_row *start = unit_lines(unit)->rows.items;
	for (const struct line_row *first = marker; marker - first < HEAD_LIMIT; first--) {
		if (first->is_statement && are_repeated(unit, first, last, rest_unit, opening))
			return true;
		if (first == start)
			break;
	}
	return false;
}

static bool is_repeated_in_callee(struct unit *unit, const struct line_row *marker,
				  const struct semantics *call)
{
	struct instance *callee = debug_function_at(unit->debug, call->target);
	if (!callee || !address_is_part(unit->debug, call->target))
		return false;
	const struct line_row *opening = line_table_at(unit_lines(callee->unit), call->target, 0);
	const struct line_row *last = line_table_covering(unit_lines(unit), call->address);
	return opening && row_opens_function(callee, opening) &&
	       is_repeated(unit, marker, last, callee->unit, opening);
}

/* Returns false if a rest that was inlined back repeats the marker. If a callee does, notes it in the
 * spot. */
static bool check_for_rest(struct instance *function, const struct line_row *marker, struct spot *spot)
{
	const struct flow *flow = function_flow(function);
	struct unit *unit = function->unit;
	uint32_t index = flow_from(flow, marker->address);
	for (unsigned i = 0; i < HEAD_LIMIT && index < flow->nodes.count; i++) {
		const struct flow_node *node = &flow->nodes.items[index];
		line_table_for_each(row, unit_lines(unit), node->instruction.address,
				    node->instruction.address + 1) {
			if (row > marker && row->is_statement && row->line <= marker->line &&
			    is_repeated(unit, marker, row - 1, unit, row) && marker_opens_rest(function, row))
				return false;
		}
		enum instruction_kind kind = node->instruction.kind;
		if ((kind == INSTRUCTION_CALL || kind == INSTRUCTION_JUMP) && node->target == FLOW_NONE &&
		    is_repeated_in_callee(unit, marker, &node->instruction))
			spot->is_repeated = true;
		if (kind == INSTRUCTION_CALL || kind == INSTRUCTION_BRANCH)
			break;
		index = node->next;
	}
	return true;
}

/* Follows the executions that began at other copies of a marker. Each set has a flag for each instruction. */
struct walk {
	const struct flow *flow;
	struct instance *instance;
	const struct line_row *marker;
	uint32_t label;
	bool *copies;
	bool *counted;	 /* after these, an execution that a copy has counted may be under way */
	bool *uncounted; /* after these, some other path may be under way */
};

static void walk_deinit(struct walk *walk)
{
	free(walk->copies);
	free(walk->counted);
	free(walk->uncounted);
}

/* Whether control has left the marker's instance at the row, or gone back to a statement before the marker.
 */
static bool ends_execution(const struct walk *walk, const struct line_row *row)
{
	struct instance *instance = walk->instance;
	const struct line_row *marker = walk->marker;
	if (row->file == marker->file && row->line >= instance_declared_line(instance) &&
	    (row->line < marker->line || (row->line == marker->line && row->column <= marker->column)))
		return true;
	if (!instance_is_inlined(instance))
		return false;
	struct instance *owner = instance_of_row(instance_function(instance), row);
	return owner < instance || owner >= instance->unit->instances.items + instance->end;
}

static bool is_copy(const struct walk *walk, const struct line_row *row)
{
	struct unit *unit = walk->instance->unit;
	struct instance *function = instance_function(walk->instance);
	return row->is_statement && row->address != walk->marker->address &&
	       is_same_position(unit, row, unit, walk->marker) && !row_opens_function(function, row) &&
	       instance_of_row(function, row) == walk->instance;
}

/* Whether a counted execution that reaches the instruction is still under way after its markers. */
static bool goes_on_at(const struct walk *walk, uint32_t index)
{
	const struct semantics *instruction = &walk->flow->nodes.items[index].instruction;
	bool goes_on = true;
	line_table_for_each(row, unit_lines(walk->instance->unit), instruction->address,
			    instruction->address + 1) {
		if (row->is_statement)
			goes_on = is_copy(walk, row) || (goes_on && !ends_execution(walk, row));
	}
	return goes_on && index != walk->label && instruction->kind != INSTRUCTION_INDIRECT_JUMP;
}

static void follow_copies(struct walk *walk)
{
	const struct flow *flow = walk->flow;
	struct instance *function = instance_function(walk->instance);
	scoped_vec VEC(uint32_t) pending = { 0 };
	vec_for_each(span, &function->unit->functions) {
		if (span->index != function->function)
			continue;
		line_table_for_each(row, unit_lines(function->unit), span->range.start, span->range.end) {
			if (is_copy(walk, row)) {
				walk->copies[flow_from(flow, row->address)] = true;
				vec_push(&pending, flow_from(flow, row->address));
			}
		}
	}
	if (!pending.count)
		return;
	scoped_free bool *seen = flow_new_set(flow);
	flow_reach_from(flow, flow->entry, walk->copies, walk->uncounted);
	while (pending.count) {
		uint32_t index = pending.items[--pending.count];
		if (index >= flow->nodes.count || seen[index])
			continue;
		seen[index] = true;
		walk->counted[index] = goes_on_at(walk, index);
		if (walk->counted[index]) {
			vec_push(&pending, flow->nodes.items[index].next);
			vec_push(&pending, flow->nodes.items[index].target);
		} else {
			flow_reach_after(flow, index, walk->copies, walk->uncounted);
		}
	}
}

static bool is_counted_after(const struct walk *walk, uint32_t index)
{
	return walk->counted[index] && (walk->copies[index] || !walk->uncounted[index]);
}

static void check_for_label(const struct line_row *marker, struct spot *spot)
{
	const struct flow *flow = function_flow(instance_function(spot->instance));
	uint32_t label = flow_from(flow, marker->address);
	if (!flow_is_join(flow, label))
		return;
	scoped(walk_deinit) struct walk walk = { flow,
						 spot->instance,
						 marker,
						 label,
						 flow_new_set(flow),
						 flow_new_set(flow),
						 flow_new_set(flow) };
	follow_copies(&walk);
	if (is_counted_after(&walk, label - 1))
		return;
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		if (flow->nodes.items[i].target == label && !is_counted_after(&walk, i))
			return;
	}
	spot_narrow_to_fall_through(spot, flow);
}

void marker_add_spot(const struct line_row *marker, struct spot spot, spot_list *spots)
{
	if (!check_for_rest(instance_function(spot.instance), marker, &spot))
		return;
	check_for_label(marker, &spot);
	vec_push(spots, spot);
}
