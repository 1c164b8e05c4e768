/*
 * Mends the counters that are met too often: those that run before the line is sure to, those that a pass
 * meets after another, and gcc's markers on the wrong side of a label. Dropping one may leave a pass with
 * none, and the next round then adds one elsewhere.
 */
#include "resolve/dwarf/audit_state.h"

static void ban_block(struct audit *audit, struct counter *counter)
{
	const struct flow *flow = audit->landmarks.flow;
	counter->is_dropped = true;
	for (uint32_t i = counter->index;
	     i < flow->nodes.count && (i == counter->index || !flow_begins_block(flow, i)); i++)
		audit->banned[i] = true;
}

static bool has_own_landmark(const struct landmarks *landmarks)
{
	for (size_t i = 0; i < landmarks->flow->nodes.count; i++) {
		const struct station *station = &landmarks->stations[i];
		if (station->can_carry &&
		    (landmark_is_inside(station->landmark) ||
		     landmarks->flow->nodes.items[i].instruction.kind == INSTRUCTION_STORE))
			return true;
	}
	return false;
}

/* Drops the counters that also run when the line does not. */
static bool drop_unbacked(struct audit *audit, const struct passes *passes)
{
	bool has_dropped = false;
	vec_for_each(counter, &audit->counters) {
		unsigned states = passes_states_at(passes, counter);
		if (!audit->is_optimised || !(states & (1 << PASS_OUTSIDE | 1 << PASS_GUARDED)) ||
		    (audit->landmarks.uses_markers && counter->origin))
			continue;
		enum backing backing = audit_find_backing(audit, counter->index);
		/* A jump keeps the line of any one of the tails that were merged, and with gcc a hoisted
		 * instruction keeps its own. */
		bool is_stray =
			backing == BACKING_NONE && states == 1 << PASS_OUTSIDE &&
			(function_is_made_by_gcc(instance_function(audit->landmarks.copies->items[0])) ||
			 node_at(audit, counter->index)->instruction.kind == INSTRUCTION_JUMP) &&
			has_own_landmark(&audit->landmarks);
		if (backing == BACKING_EARLY || is_stray) {
			ban_block(audit, counter);
			has_dropped = true;
		}
	}
	return has_dropped;
}

/* Replaces a counter by one for each edge on which it is wanted. Returns false if that is impossible. */
static bool narrow(struct audit *audit, const struct passes *passes, size_t number)
{
	struct counter counter = audit->counters.items[number];
	scoped(map_deinit) struct map verdicts = { 0 };
	vec_for_each(arrival, &passes->arrivals) {
		if (arrival->counter == number)
			map_put(&verdicts, arrival->from,
				map_get(&verdicts, arrival->from) |
					1U << (arrival->verdict == VERDICT_AGAIN));
	}
	map_for_each(edge, &verdicts) {
		if (edge->value == 3 ||
		    (edge->value == 1 && !passes_can_count_edge(passes, (uint32_t)edge->key, counter.index)))
			return false;
	}
	audit->counters.items[number].is_dropped = true;
	map_for_each(edge, &verdicts) {
		counter.from = (uint32_t)edge->key;
		if (edge->value == 1)
			vec_push(&audit->counters, counter);
	}
	return true;
}

/* Moves a counter back to where the paths join, if no other line's instruction lies between. */
static bool move_to_join(struct audit *audit, struct counter *counter)
{
	const struct landmarks *landmarks = &audit->landmarks;
	uint32_t index = counter->index;
	while (!flow_begins_block(landmarks->flow, index)) {
		const struct station *station = &landmarks->stations[--index];
		if ((station->line && !station->can_carry) || station->landmark ||
		    station->first_marker != station[1].first_marker)
			return false;
	}
	if (index == counter->index || counter->from != FROM_ANYWHERE || audit->banned[index])
		return false;
	*counter = (struct counter){ index, 0, FROM_ANYWHERE, NULL, false };
	return true;
}

static bool leads_straight_to(const struct audit *audit, uint32_t index, uint32_t goal)
{
	for (unsigned i = 0; i < SEARCH_LIMIT && index != FLOW_NONE && index != goal; i++) {
		const struct flow_node *node = node_at(audit, index);
		if (node->instruction.kind == INSTRUCTION_BRANCH ||
		    audit->landmarks.stations[index].landmark || node->instruction.kind == INSTRUCTION_STORE)
			return false;
		index = node->instruction.kind == INSTRUCTION_JUMP ? node->target : node->next;
	}
	return index == goal;
}

/* Drops the counters from which control gets to this one in the same pass: all, or those that do nothing
 * else. */
static bool drop_feeders(struct audit *audit, uint32_t goal, bool only_straight)
{
	const struct flow *flow = audit->landmarks.flow;
	scoped_free bool *stops = flow_new_set(flow);
	for (size_t i = 0; !only_straight && i < flow->nodes.count; i++)
		stops[i] = landmark_leaves(audit->landmarks.stations[i].landmark) ||
			   audit->landmarks.stations[i].landmark == LANDMARK_OWN;
	bool has_dropped = false;
	vec_for_each(counter, &audit->counters) {
		if (counter->index == goal || counter->is_dropped || audit->landmarks.uses_markers)
			continue;
		scoped_free bool *reached = only_straight ? NULL : flow_new_set(flow);
		if (reached)
			flow_reach_from(flow, counter->index, stops, reached);
		if (reached ? reached[goal] : leads_straight_to(audit, counter->index, goal))
			counter->is_dropped = audit->banned[counter->index] = has_dropped = true;
	}
	return has_dropped;
}

/* Mends the counters that a pass meets after another. Those that it meets only so go first. */
static bool settle_repeats(struct audit *audit, const struct passes *passes)
{
	size_t count = audit->counters.count;
	scoped_free unsigned *verdicts = xalloc(count + 1, sizeof(unsigned));
	vec_for_each(arrival, &passes->arrivals)
		verdicts[arrival->counter] |= 1U << arrival->verdict;
	bool is_changed = false;
	for (size_t i = 0; i < count; i++) {
		struct counter *counter = &audit->counters.items[i];
		struct station *station = &audit->landmarks.stations[counter->index];
		is_changed |= counter->is_dropped = verdicts[i] == 1 << VERDICT_AGAIN;
		if (counter->is_dropped && !audit->is_optimised && !station->landmark)
			station->landmark = LANDMARK_INSIDE;
	}
	if (is_changed)
		return true;
	for (size_t i = 0; i < count; i++) {
		uint32_t index = audit->counters.items[i].index;
		if (!(verdicts[i] & 1 << VERDICT_AGAIN) || audit->counters.items[i].is_dropped)
			continue;
		is_changed = true;
		if (drop_feeders(audit, index, true))
			break;
		if (narrow(audit, passes, i) || move_to_join(audit, &audit->counters.items[i]))
			continue;
		if (drop_feeders(audit, index, false))
			break;
		/* The line still runs there, so a path that now meets no counter is a miss. */
		ban_block(audit, &audit->counters.items[i]);
		audit->landmarks.stations[index].landmark =
			audit->landmarks.stations[index].landmark ?: LANDMARK_INSIDE;
		break;
	}
	return is_changed;
}

/* Whether the block that begins at a counter has an instruction of the stretch, or a marker further on. */
static bool stretch_goes_on(const struct landmarks *landmarks, uint32_t start)
{
	const struct flow *flow = landmarks->flow;
	for (uint32_t i = start; i < flow->nodes.count && (i == start || !flow_begins_block(flow, i)); i++) {
		bool has_left = false;
		landmarks_for_each_marker(marker, landmarks, i) {
			if (i > start && landmark_is_inside(marker->landmark))
				return true;
			has_left = landmark_leaves(marker->landmark);
		}
		const struct statement *statement =
			outline_at(landmarks->stretch.outline, landmarks->stations[i].line);
		if (has_left)
			return false;
		if (line_is_in_stretch(&landmarks->stretch, landmarks->stations[i].line) &&
		    !(statement && statement->is_closing))
			return true;
	}
	return false;
}

/* Only a macro has two statements at one position. */
static bool is_macro(const struct landmarks *landmarks)
{
	for (uint32_t i = 0; !landmarks->stretch.is_loop && i < landmarks->flow->nodes.count; i++) {
		const struct marker *latest = NULL;
		landmarks_for_each_marker(marker, landmarks, i) {
			if (latest && latest->line == marker->line && marker->line == landmarks->stretch.line)
				return true;
			latest = marker;
		}
	}
	return false;
}

/* gcc lets the marker of a macro's last, empty statement slip past the label at which the macro's paths end,
 * and onto paths that never ran the macro.
 */
static bool drop_macro_ends(struct audit *audit, const struct passes *passes)
{
	const struct landmarks *landmarks = &audit->landmarks;
	if (!landmarks->uses_markers || !landmarks->stretch.line || !is_macro(landmarks))
		return false;
	scoped_free bool *is_counted = flow_new_set(landmarks->flow);
	for (uint32_t i = 0; i < landmarks->flow->nodes.count; i++) {
		if (passes->states[i] < 1 << PASS_COUNTED)
			continue;
		flow_for_each_successor(successor, landmarks->flow, i)
			is_counted[successor] = true;
	}
	bool has_whole = false;
	vec_for_each(counter, &audit->counters)
		has_whole |= stretch_goes_on(landmarks, counter->index);
	bool has_dropped = false;
	vec_for_each(counter, &audit->counters) {
		if ((is_counted[counter->index] || has_whole) &&
		    !(passes_states_at(passes, counter) & 1 << PASS_UNCOUNTED) &&
		    !stretch_goes_on(landmarks, counter->index))
			counter->is_dropped = audit->banned[counter->index] = has_dropped = true;
	}
	return has_dropped;
}

/* A marker with nothing of its stretch after it may stand just before a label, and so not be meant for jumps
 * to it. */
static bool settle_labels(struct audit *audit, const struct passes *passes)
{
	const struct landmarks *landmarks = &audit->landmarks;
	bool is_changed = false;
	vec_for_each(counter, &audit->counters) {
		if (!landmarks->uses_markers || !landmarks->stretch.statement ||
		    counter->from != FROM_ANYWHERE || !flow_is_join(landmarks->flow, counter->index) ||
		    stretch_goes_on(landmarks, counter->index))
			continue;
		unsigned states[2] = { 0 }; /* of those who jump, and who fall through */
		vec_for_each(arrival, &passes->arrivals) {
			if (&audit->counters.items[arrival->counter] == counter)
				states[arrival->from == counter->index - 1] |= 1U << arrival->state;
		}
		if (states[0] & 1 << PASS_UNCOUNTED || !states[0])
			continue;
		bool is_before = states[1] & 1 << PASS_UNCOUNTED ||
				 landmarks->stations[counter->index - 1].can_carry ||
				 (landmarks->stretch.guard_first && states[0] & 1 << PASS_OUTSIDE);
		if (is_before && passes_can_count_edge(passes, counter->index - 1, counter->index)) {
			counter->from = counter->index - 1;
			is_changed = true;
		} else {
			audit->doubt = SPOT_SHARED_CAVEAT;
		}
	}
	return is_changed;
}

const char *audit_mend(struct audit *audit, const struct passes *passes)
{
	if (drop_unbacked(audit, passes) || drop_macro_ends(audit, passes))
		return DOUBT_UNGUARDED;
	return settle_repeats(audit, passes) || settle_labels(audit, passes) ? SPOT_SHARED_CAVEAT : NULL;
}
