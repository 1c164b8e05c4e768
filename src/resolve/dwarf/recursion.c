/*
 * Where a function ends by calling itself, a compiler jumps back to just after its prologue, and records
 * nothing about that call. The sign that is left is that the function's first statement lies in a loop. A
 * function that begins with `while` can compile to the very same code, so that sign alone would cast doubt on
 * many exact counts. Where the source is at hand and has no such call, it clears the doubt.
 */
#include "resolve/dwarf/recursion.h"

#include "resolve/dwarf/flow.h"
#include "resolve/dwarf/outline.h"
#include "resolve/dwarf/spots.h"

static bool has_name(struct instance *instance, const char *name)
{
	return !strcmp(dwarf_diename(&instance->die) ?: "", name);
}

/* A function may call itself through another one that was inlined into it. */
static enum source_call find_call_in_source(struct instance *instance, const char *name)
{
	struct debug_info *debug = instance->unit->debug;
	const char *path = die_file_path(debug, &instance->die, DW_AT_decl_file);
	enum source_call found = outline_calls(instance, name);
	instance_for_each(inner, instance) {
		if (found == SOURCE_NO_CALL && inner != instance && instance_parent(inner) == instance &&
		    die_file_path(debug, &inner->die, DW_AT_decl_file) == path &&
		    outline_calls(inner, name) == SOURCE_PLAIN_CALL)
			found = SOURCE_QUALIFIED_CALL;
	}
	return found;
}

static bool is_before(const struct line_row *row, const struct line_row *other)
{
	return row->line != other->line ? row->line < other->line : row->column < other->column;
}

/*
 * Lists the rows of the first line of the function's body, among others, and returns the very first. They are
 * its markers if it has any, else those of its own instructions. Also lists the markers of its entry.
 */
static const struct line_row *list_first_rows(struct instance *instance, row_list *rows, row_list *entries)
{
	struct instance *function = instance_function(instance);
	const struct line_table *table = unit_lines(instance->unit);
	const char *path = die_file_path(instance->unit->debug, &instance->die, DW_AT_decl_file);
	struct line_row name = { .line = instance_declared_line(instance),
				 .column = (uint16_t)die_number(&instance->die, DW_AT_decl_column) };
	bool has_markers = function_has_markers(function);
	const struct line_row *first = NULL;
	scoped_vec range_list ranges = { 0 };
	die_ranges(instance->unit->debug, &instance->die, &ranges);
	vec_for_each(range, &ranges) {
		line_table_for_each(row, table, range->start, range->end) {
			if (has_markers && (!row->is_statement || row_opens_function(function, row)))
				continue;
			if (has_markers && row->line == name.line && row->column == name.column)
				vec_push(entries, row);
			if (!row->column || !is_before(&name, row) || (first && row->line > first->line) ||
			    unit_file_path(instance->unit, row->file) != path ||
			    instance_of_row(function, row) != instance)
				continue;
			vec_push(rows, row);
			first = !first || is_before(row, first) ? row : first;
		}
	}
	return first;
}

static bool begins_in_loop(struct instance *instance)
{
	scoped_vec row_list rows = { 0 };
	scoped_vec row_list entries = { 0 };
	const struct line_row *first = list_first_rows(instance, &rows, &entries);
	if (!first)
		return false;
	const struct flow *flow = function_flow(instance_function(instance));
	bool has_markers = function_has_markers(instance_function(instance));
	/* A loop of the caller's, around an inlined copy, passes instructions that are not the copy's. */
	scoped_free bool *outside = flow_new_set(flow);
	for (size_t i = 0; i < flow->nodes.count; i++) {
		const struct flow_node *node = &flow->nodes.items[i];
		outside[i] = !instance_holds(instance, node->instance) &&
			     node->instruction.kind != INSTRUCTION_PADDING;
	}
	scoped_free bool *tried = flow_new_set(flow);
	/* With no instruction of its own, that loop still passes the marker of the entry. */
	vec_for_each(row, &entries) {
		uint32_t index = flow_from(flow, (*row)->address);
		outside[index] = tried[index] = true;
	}
	vec_for_each(row, &rows) {
		uint32_t index = flow_from(flow, (*row)->address);
		if ((*row)->line != first->line || (has_markers && (*row)->column != first->column) ||
		    index >= flow->nodes.count || tried[index])
			continue;
		tried[index] = true;
		scoped_free bool *reached = flow_new_set(flow);
		flow_reach_after(flow, index, outside, reached);
		if (reached[index])
			return true;
	}
	return false;
}

/* Whether a call or an inlined copy is left that can be the one in the source. */
static bool may_call_itself(struct instance *instance, const char *name)
{
	instance_for_each(inner, instance) {
		if (inner != instance && has_name(inner, name))
			return true;
	}
	for (struct instance *outer = instance; instance_is_inlined(outer);) {
		if (has_name(outer = instance_parent(outer), name))
			return true;
	}
	const struct flow *flow = function_flow(instance_function(instance));
	vec_for_each(node, &flow->nodes) {
		enum instruction_kind kind = node->instruction.kind;
		bool leaves = kind != INSTRUCTION_RETURN &&
			      flow_leaves_at(flow, (uint32_t)(node - flow->nodes.items));
		if ((kind == INSTRUCTION_CALL || leaves) && instance_holds(instance, node->instance))
			return true;
	}
	return false;
}

enum recursion recursion_of(struct instance *instance, bool is_entry)
{
	const char *name = dwarf_diename(&instance->die);
	enum source_call call = name ? find_call_in_source(instance, name) : SOURCE_NO_CALL;
	if (call == SOURCE_NO_CALL || (!is_entry && call != SOURCE_PLAIN_CALL) ||
	    !function_is_rearranged(instance_function(instance)))
		return RECURSION_KEPT;
	if (begins_in_loop(instance))
		return is_entry ? RECURSION_LOOPED : RECURSION_KEPT;
	return call == SOURCE_PLAIN_CALL && !may_call_itself(instance, name) ? RECURSION_REMOVED
									     : RECURSION_KEPT;
}
