/*
 * Counters can be met once by every pass through the stretch and still miscount, since a pass that has lost
 * all its landmarks is no pass at all. These are the signs of that, none of which can be mended.
 */
#include "resolve/dwarf/audit_state.h"

static bool has_own_marker(const struct landmarks *landmarks, uint32_t index)
{
	landmarks_for_each_marker(marker, landmarks, index) {
		if (marker->landmark == LANDMARK_OWN || marker->landmark == LANDMARK_ENTRY)
			return true;
	}
	return false;
}

enum backing audit_find_backing(const struct audit *audit, uint32_t start)
{
	const struct landmarks *landmarks = &audit->landmarks;
	const struct stretch *stretch = &landmarks->stretch;
	struct visit {
		uint32_t index;
		bool has_left;
	} visits[SEARCH_LIMIT] = { { start, false } };
	size_t count = 1;
	scoped(map_deinit) struct map seen = { 0 };
	enum backing backing = BACKING_NONE;
	for (const struct visit *visit = visits; visit < visits + count; visit++) {
		const struct station *station = &landmarks->stations[visit->index];
		const struct flow_node *node = node_at(audit, visit->index);
		bool is_branch = node->instruction.kind == INSTRUCTION_BRANCH || node->case_count;
		bool is_firm = landmark_is_inside(station->landmark) ||
			       has_own_marker(landmarks, visit->index) ||
			       (node->instruction.kind == INSTRUCTION_STORE &&
				line_is_in_stretch(stretch, station->line));
		if (visit->has_left && (is_firm || station->can_carry))
			return BACKING_EARLY;
		if (is_firm) {
			backing = BACKING_FIRM;
			continue;
		}
		bool leaves = landmark_leaves(station->landmark);
		bool is_earlier = station->line < stretch->first;
		bool is_of_loop = stretch->may_repeat &&
				  (!stretch->loop || (station->line >= stretch->loop->first &&
						      station->line <= stretch->loop->header_last));
		if (leaves && is_branch && is_earlier && !is_of_loop && !visit->has_left)
			return BACKING_EARLY;
		if (leaves && (!is_branch || (stretch->may_repeat && stretch->loop && is_of_loop) ||
			       (!is_earlier && station->line != LINE_OF_CALLER)))
			continue;
		flow_for_each_successor(successor, landmarks->flow, visit->index) {
			uint64_t key = (uint64_t)successor << 1 | (visit->has_left || leaves);
			if (count < SEARCH_LIMIT &&
			    !flow_closes_loop(landmarks->flow, visit->index, successor) &&
			    !map_get(&seen, key)) {
				map_put(&seen, key, 1);
				visits[count++] = (struct visit){ successor, visit->has_left || leaves };
			}
		}
	}
	return backing;
}

bool audit_leads_into_stretch(const struct audit *audit, const bool *stops, uint32_t start)
{
	const struct landmarks *landmarks = &audit->landmarks;
	scoped_free bool *reached = flow_new_set(landmarks->flow);
	flow_reach_after(landmarks->flow, start, stops, reached);
	vec_for_each(counter, &audit->counters) {
		if (reached[counter->index])
			return true;
	}
	/* The rest of a function that gcc has split has spots of its own. */
	for (uint32_t i = 0; i < landmarks->flow->nodes.count; i++) {
		if (reached[i] && flow_effect_of(node_at(audit, i)) == INSTRUCTION_CALL &&
		    address_is_part(landmarks->flow->function->unit->debug,
				    node_at(audit, i)->instruction.target))
			return true;
	}
	return false;
}

bool audit_has_lost_guard(const struct audit *audit, const struct passes *passes)
{
	const struct landmarks *landmarks = &audit->landmarks;
	const struct statement *guard =
		outline_at(landmarks->stretch.outline, landmarks->stretch.guard_first);
	/* Most tests of a `switch` lead to other cases, so it tells only in a copy that lacks the line. */
	if (!guard || !guard->is_choice || (guard->is_switch && audit->counters.count))
		return false;
	scoped_free bool *stops = flow_new_set(landmarks->flow);
	for (uint32_t i = 0; i < landmarks->flow->nodes.count; i++)
		stops[i] = landmarks->stations[i].landmark == LANDMARK_OUTSIDE &&
			   node_at(audit, i)->instruction.kind != INSTRUCTION_CALL;
	for (uint32_t i = 0; i < landmarks->flow->nodes.count; i++) {
		const struct station *station = &landmarks->stations[i];
		if (station->landmark == LANDMARK_GUARD && station->line <= guard->header_last &&
		    !station->is_in_callee && passes->states[i] && !audit_leads_into_stretch(audit, stops, i))
			return true;
	}
	return false;
}

/* Where two paths end alike, gcc keeps one end with its markers, and the other jumps there past its guard. */
static bool is_merged_tail(const struct audit *audit, const struct passes *passes,
			   const struct arrival *arrival)
{
	const struct counter *counter = &audit->counters.items[arrival->counter];
	if (arrival->state != PASS_OUTSIDE || arrival->from >= FROM_CALLER ||
	    !audit->landmarks.stretch.statement ||
	    node_at(audit, arrival->from)->instruction.kind != INSTRUCTION_JUMP)
		return false;
	return passes_states_at(passes, counter) &
	       (1 << PASS_UNCOUNTED | (audit->landmarks.stretch.guard_first ? 1 << PASS_GUARDED : 0));
}

/* The line and column of an instruction in the source of an instance that holds it; else zeros. */
static struct line_row position_in(const struct instance *instance, const struct flow_node *node)
{
	struct instance *inner = &instance->unit->instances.items[node->instance];
	if (!instance_holds(instance, node->instance) || !node->row)
		return (struct line_row){ 0 };
	if (inner == instance)
		return *node->row;
	while (instance_parent(inner) != instance)
		inner = instance_parent(inner);
	return (struct line_row){ .line = instance_call_line(inner),
				  .column = (uint16_t)die_number(&inner->die, DW_AT_call_column) };
}

/* Whether a block begins in the middle of an instance's line like `a && b`. */
static bool begins_after_choice(const struct flow *flow, struct instance *instance, uint32_t start)
{
	const struct outline *outline = outline_of(instance);
	uint32_t line = position_in(instance, &flow->nodes.items[start]).line;
	uint32_t column = outline_at(outline, line) ? outline->choice_columns[line - outline->first] : 0;
	for (uint32_t i = start;
	     column && i < flow->nodes.count && (i == start || !flow_begins_block(flow, i)); i++) {
		struct line_row position = position_in(instance, &flow->nodes.items[i]);
		/* The last test of a condition has the column of the whole, and so says nothing. */
		if (position.line == line && flow->nodes.items[i].instruction.kind != INSTRUCTION_BRANCH &&
		    position.column <= column)
			return false;
	}
	return column;
}

/* Whether the line's first test, or that of an inlined function with which it begins, has joined another
 * line's. */
static bool skips_first_operand(const struct audit *audit, uint32_t start)
{
	const struct landmarks *landmarks = &audit->landmarks;
	const struct flow_node *node = node_at(audit, start);
	struct instance *copy = landmarks->copies->items[0];
	if ((landmarks->stretch.is_loop && landmarks->stretch.line) ||
	    node->instruction.kind == INSTRUCTION_BRANCH || !instance_holds(copy, node->instance))
		return false;
	for (struct instance *inner = &copy->unit->instances.items[node->instance]; inner != copy;
	     inner = instance_parent(inner)) {
		if (begins_after_choice(landmarks->flow, inner, start))
			return true;
	}
	return begins_after_choice(landmarks->flow, copy, start);
}

/* Without the outline, the first line of a loop that has a branch may be its header, or a statement of its
 * body. */
static bool may_head_loop(const struct audit *audit, const struct arrival *arrival)
{
	const struct landmarks *landmarks = &audit->landmarks;
	if (landmarks->stretch.outline || !landmarks->stretch.line || arrival->state < PASS_RUNNING_LOOPED ||
	    !audit->is_optimised)
		return false;
	for (uint32_t i = 0; i < landmarks->flow->nodes.count; i++) {
		const struct flow_node *node = node_at(audit, i);
		if (node->instruction.kind == INSTRUCTION_BRANCH && !landmarks->stations[i].is_in_callee &&
		    landmarks->stations[i].line == landmarks->stretch.line)
			return true;
	}
	return false;
}

void audit_check_arrivals(struct audit *audit, const struct passes *passes)
{
	const struct landmarks *landmarks = &audit->landmarks;
	vec_for_each(arrival, &passes->arrivals) {
		uint32_t index = audit->counters.items[arrival->counter].index;
		if (arrival->verdict == VERDICT_UNSURE || may_head_loop(audit, arrival))
			audit->doubt = "it begins at the top of a loop, so it may be hit each time round";
		else if (arrival->state == PASS_OUTSIDE && landmarks->stretch.guard_first &&
			 !landmarks->uses_markers && !audit->doubt &&
			 audit_find_backing(audit, index) != BACKING_FIRM)
			audit->doubt = DOUBT_UNGUARDED;
		else if (!landmarks->uses_markers && audit->is_optimised &&
			 (arrival->state != PASS_UNCOUNTED) && skips_first_operand(audit, index))
			audit->doubt = "the compiler merged its first test with another line's, so hits may "
				       "be missed";
		else if (landmarks->uses_markers && is_merged_tail(audit, passes, arrival))
			audit->doubt = SPOT_SHARED_CAVEAT;
	}
}
