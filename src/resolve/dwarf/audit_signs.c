/*
 * Jump threading copies a test, or decides it beforehand, and sends each outcome straight to its goal. A path
 * can then run a line and show no landmark of its whole stretch, so that no pass is missed. What is left is
 * an asymmetry: something that the source has, or that another copy has, is not there. These are those signs.
 */
#include "resolve/dwarf/audit_state.h"

/* Whether a path leads from an `if` past both its block and the `else if` after it. */
static bool skips_else(const struct audit *audit, const struct passes *passes)
{
	const struct landmarks *landmarks = &audit->landmarks;
	const struct flow *flow = landmarks->flow;
	const struct statement *statement = landmarks->stretch.statement;
	if (!statement || !statement->follows_else || statement->first != landmarks->stretch.line)
		return false;
	const struct statement *test = statement->parent;
	scoped_free bool *stops = flow_new_set(flow);
	scoped_free bool *is_beyond = flow_new_set(flow);
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		const struct station *station = &landmarks->stations[i];
		bool is_within = station->line > test->header_last && station->line <= test->last;
		is_beyond[i] =
			station->landmark == LANDMARK_OUTSIDE || (flow_leaves_at(flow, i) && !is_within);
		landmarks_for_each_marker(marker, landmarks, i) {
			is_within |= marker->line > test->header_last && marker->line <= test->last;
			is_beyond[i] |= marker->landmark == LANDMARK_OUTSIDE;
		}
		is_beyond[i] &= !is_within;
		stops[i] = is_within || is_beyond[i];
	}
	scoped_free bool *reached = flow_new_set(flow);
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		const struct station *station = &landmarks->stations[i];
		if (station->landmark == LANDMARK_GUARD && station->line <= test->header_last &&
		    passes->states[i])
			flow_reach_after(flow, i, stops, reached);
	}
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		if (reached[i] && is_beyond[i])
			return true;
	}
	return false;
}

/* The first branch of a copy that control meets, or NULL. */
static const struct flow_node *first_test_of(const struct flow *flow, const struct instance *copy)
{
	const struct flow_node *first = NULL;
	vec_for_each(node, &flow->nodes) {
		if (instance_holds(copy, node->instance) && node->instruction.kind == INSTRUCTION_BRANCH &&
		    node->row && node->row->line && node->rank < (first ? first->rank : FLOW_NONE))
			first = node;
	}
	return first;
}

static bool has_test_like(const struct flow *flow, const struct instance *copy, const struct flow_node *test)
{
	vec_for_each(node, &flow->nodes) {
		if (instance_holds(copy, node->instance) && node->instruction.kind == INSTRUCTION_BRANCH &&
		    node->row && node->row->line == test->row->line && node->row->column == test->row->column)
			return true;
	}
	return false;
}

/*
 * Whether an inlined copy lacks the first test of an earlier one in the same caller. Where they would test
 * the same thing, the compiler lets the earlier one decide for both, and one of its outcomes skips the later
 * copy.
 */
static bool lacks_first_test(const struct flow *flow, struct instance *copy)
{
	if (!instance_is_inlined(copy))
		return false;
	uint32_t rank = FLOW_NONE;
	vec_for_each(node, &flow->nodes)
		rank = instance_holds(copy, node->instance) ? MIN(rank, node->rank) : rank;
	instance_for_each(other, instance_function(copy)) {
		if (other == copy || other->parent != copy->parent ||
		    instance_declared_line(other) != instance_declared_line(copy) ||
		    die_origin(&other->die).addr != die_origin(&copy->die).addr)
			continue;
		const struct flow_node *test = first_test_of(flow, other);
		if (test && test->rank < rank && rank != FLOW_NONE && !has_test_like(flow, copy, test))
			return true;
	}
	return false;
}

/* Whether the compiler copied a jump table, and the line is a case of one copy and not of another. */
static bool has_lost_case(const struct audit *audit)
{
	const struct landmarks *landmarks = &audit->landmarks;
	const struct flow *flow = landmarks->flow;
	const struct stretch *stretch = &landmarks->stretch;
	uint32_t first = stretch->guard_first
				 ?: stretch->statement ? stretch->statement->first
						       : stretch->line;
	scoped_free bool *stops = flow_new_set(flow);
	for (uint32_t i = 0; i < flow->nodes.count; i++)
		stops[i] = node_at(audit, i)->case_count;
	bool outcomes[2] = { false, false };
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		const struct station *station = &landmarks->stations[i];
		if (!stops[i] || station->is_in_callee || station->line < first ||
		    station->line >= stretch->line)
			continue;
		outcomes[audit_leads_into_stretch(audit, stops, i)] = true;
	}
	return outcomes[false] && outcomes[true];
}

/* Whether the line is an operand that begins with an inlined call, whose test an earlier operand has made. */
static bool continues_threaded_call(const struct audit *audit, uint32_t index)
{
	const struct landmarks *landmarks = &audit->landmarks;
	const struct statement *statement = landmarks->stretch.statement;
	struct instance *copy = landmarks->copies->items[0];
	struct instance *callee = &copy->unit->instances.items[node_at(audit, index)->instance];
	if (!statement || statement->first == landmarks->stretch.line ||
	    !landmarks->stations[index].is_in_callee)
		return false;
	while (instance_parent(callee) != copy && instance_is_inlined(callee))
		callee = instance_parent(callee);
	return lacks_first_test(landmarks->flow, callee);
}

/* Whether an inlined copy begins within a nested statement, because its first tests were made elsewhere. */
static bool begins_nested(const struct audit *audit, uint32_t index)
{
	const struct stretch *stretch = &audit->landmarks.stretch;
	const struct statement *statement =
		outline_at(stretch->outline, audit->landmarks.stations[index].line);
	return !stretch->line && statement && statement->parent && !statement->parent->is_loop;
}

/* Whether the line is an `if` with no instruction of its test or its block: only one outcome comes this way.
 */
static bool has_lost_test(const struct audit *audit)
{
	const struct landmarks *landmarks = &audit->landmarks;
	const struct statement *statement = landmarks->stretch.statement;
	if (!statement || !statement->is_choice || statement->is_switch ||
	    statement->first != landmarks->stretch.line || !landmarks->stretch.guard_first ||
	    audit->stand_ins.count)
		return false;
	for (uint32_t i = 0; i < landmarks->flow->nodes.count; i++) {
		if (landmarks->stations[i].line >= statement->first &&
		    landmarks->stations[i].line <= statement->last)
			return false;
	}
	return true;
}

/* Whether a block that no pass runs holds only the line's instructions and a jump, and has lost its marker.
 */
static bool has_unmarked_block(const struct audit *audit, const struct passes *passes)
{
	const struct flow *flow = audit->landmarks.flow;
	const struct station *stations = audit->landmarks.stations;
	for (uint32_t first = 0; first < flow->nodes.count; first++) {
		if (!stations[first].can_carry || !flow_begins_block(flow, first) ||
		    !(passes->states[first] & (1 << PASS_OUTSIDE | 1 << PASS_GUARDED)))
			continue;
		uint32_t last = first;
		while (stations[last].can_carry && last + 1 < flow->nodes.count &&
		       !flow_begins_block(flow, last + 1))
			last++;
		if (last > first && node_at(audit, last)->instruction.kind == INSTRUCTION_JUMP &&
		    stations[first].first_marker == stations[last].first_marker)
			return true;
	}
	return false;
}

/* Rust drops values at the end of a block, after a test that the optimiser settles on most paths. */
static bool only_drops(const struct audit *audit)
{
	const struct statement *statement = audit->landmarks.stretch.statement;
	Dwarf_Die unit = die_unit(&audit->landmarks.copies->items[0]->die);
	return statement && statement->is_closing && statement->parent &&
	       dwarf_srclang(&unit) == DW_LANG_Rust;
}

/* Whether the line's marker is in a function that cannot hold it, because its inlined copy went unrecorded.
 */
static bool is_stray(const struct stretch *stretch)
{
	return stretch->line && stretch->outline &&
	       (stretch->line < stretch->outline->first || stretch->line > stretch->outline->last);
}

/* Whether gcc has merged the rests of two split functions, and inlined this one's into the other. */
static bool is_rest_of_another(struct instance *copy)
{
	return instance_is_inlined(copy) && instance_call_line(copy) == instance_declared_line(copy) &&
	       die_number(&copy->die, DW_AT_call_column) == die_number(&copy->die, DW_AT_decl_column) &&
	       instance_declared_line(copy) != instance_declared_line(instance_parent(copy));
}

/* The signs in code that has no markers. */
static bool has_skipped_beginning(const struct audit *audit)
{
	const struct landmarks *landmarks = &audit->landmarks;
	vec_for_each(counter, &audit->counters) {
		if (begins_nested(audit, counter->index) || continues_threaded_call(audit, counter->index))
			return true;
	}
	return landmarks->stretch.begins_function &&
	       lacks_first_test(landmarks->flow, landmarks->copies->items[0]);
}

const char *audit_find_signs(const struct audit *audit, const struct passes *passes)
{
	const struct landmarks *landmarks = &audit->landmarks;
	const struct stretch *stretch = &landmarks->stretch;
	if (skips_else(audit, passes))
		return DOUBT_MISSED;
	/* A line that runs in every call must be counted in every copy. */
	if (!audit->counters.count)
		return !audit->stand_ins.count && stretch->begins_function && stretch->line &&
				       !landmarks->uses_markers
			       ? DOUBT_MISSED
			       : NULL;
	vec_for_each(copy, landmarks->copies) {
		if (is_rest_of_another(*copy))
			return DOUBT_UNGUARDED;
	}
	if (!landmarks->uses_markers && has_skipped_beginning(audit))
		return "the compiler made an inlined function's first test elsewhere, so hits may be missed";
	bool is_lost = has_lost_case(audit) || has_lost_test(audit) || only_drops(audit) ||
		       is_stray(stretch) ||
		       (landmarks->uses_markers && stretch->line && has_unmarked_block(audit, passes));
	return is_lost ? DOUBT_MISSED : NULL;
}
