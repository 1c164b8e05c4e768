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

/* Whether control can get from an instruction into the stretch, past nothing but its guard. */
static bool leads_into_stretch(const struct audit *audit, const bool *stops, uint32_t start)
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
	if (!guard || !guard->is_choice || guard->is_switch)
		return false;
	scoped_free bool *stops = flow_new_set(landmarks->flow);
	for (uint32_t i = 0; i < landmarks->flow->nodes.count; i++)
		stops[i] = landmarks->stations[i].landmark == LANDMARK_OUTSIDE &&
			   node_at(audit, i)->instruction.kind != INSTRUCTION_CALL;
	for (uint32_t i = 0; i < landmarks->flow->nodes.count; i++) {
		const struct station *station = &landmarks->stations[i];
		if (station->landmark == LANDMARK_GUARD && station->line <= guard->header_last &&
		    !station->is_in_callee && passes->states[i] && !leads_into_stretch(audit, stops, i))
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

/* Whether a block begins in the middle of a line like `a && b`, because the test of `a` has joined another
 * line's. */
static bool skips_first_operand(const struct audit *audit, uint32_t start)
{
	const struct landmarks *landmarks = &audit->landmarks;
	const struct statement *statement =
		outline_at(landmarks->stretch.outline, landmarks->stations[start].line);
	if (!statement || !statement->choice_column || statement->first != landmarks->stations[start].line ||
	    (landmarks->stretch.is_loop && landmarks->stretch.line))
		return false;
	for (uint32_t i = start;
	     i < landmarks->flow->nodes.count && (i == start || !flow_begins_block(landmarks->flow, i));
	     i++) {
		const struct flow_node *node = node_at(audit, i);
		/* The last test of a condition has the column of the whole, and so says nothing. */
		if (landmarks->stations[i].line == statement->first &&
		    node->instruction.kind != INSTRUCTION_BRANCH &&
		    (landmarks->stations[i].is_in_callee || node->row->column < statement->choice_column))
			return false;
	}
	return node_at(audit, start)->instruction.kind != INSTRUCTION_BRANCH;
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

bool audit_may_vanish(const struct audit *audit)
{
	const struct landmarks *landmarks = &audit->landmarks;
	struct instance *copy = landmarks->copies->items[0];
	if (landmarks->uses_markers || !audit->is_optimised || !instance_is_inlined(copy))
		return false;

	vec_for_each(node, &landmarks->flow->nodes) {
		enum instruction_kind kind = flow_effect_of(node);
		if (!instance_holds(copy, node->instance))
			continue;
		if (kind == INSTRUCTION_STORE || kind == INSTRUCTION_CALL || kind == INSTRUCTION_BRANCH ||
		    kind == INSTRUCTION_INDIRECT_JUMP)
			return false;
	}
	return true;
}
