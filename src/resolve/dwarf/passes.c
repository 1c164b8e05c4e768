/*
 * This is a walk over pairs of an instruction and a state. Landmarks and counters change the state, and a
 * pass is missed where a path leaves the stretch in the state PASS_UNCOUNTED.
 */
#include "resolve/dwarf/passes.h"

#define LOOPED (PASS_COUNTED_LOOPED - PASS_COUNTED)

static bool is_counted(enum pass_state state)
{
	return state >= PASS_COUNTED;
}

static void meet_inside(const struct stretch *stretch, enum landmark landmark, struct step *step)
{
	enum pass_state state = step->state;
	int looped = state >= PASS_COUNTED_LOOPED ? LOOPED : 0;
	enum pass_state plain = state - looped;
	/* Where a loop has no test, the next round shows only in that the lines begin again. */
	bool begins_again = looped && stretch->statement && stretch->may_repeat &&
			    (landmark == LANDMARK_EARLIER
				     ? plain >= PASS_RUNNING
				     : landmark == LANDMARK_OWN && plain == PASS_DONE && !stretch->is_loop);
	if (!is_counted(state) || begins_again)
		step->state = PASS_UNCOUNTED;
	else if (landmark == LANDMARK_LATER)
		step->state = PASS_DONE;
	else if (landmark == LANDMARK_OWN && plain == PASS_COUNTED)
		step->state = PASS_RUNNING + looped;
}

static void meet(const struct stretch *stretch, enum landmark landmark, struct step *step)
{
	if (landmark_is_inside(landmark)) {
		meet_inside(stretch, landmark, step);
	} else if (landmark_leaves(landmark)) {
		step->is_missed |= step->state == PASS_UNCOUNTED && !step->is_interrupted;
		step->is_interrupted = true;
		step->state = landmark == LANDMARK_GUARD			       ? PASS_GUARDED
			      : landmark == LANDMARK_ENTRY && stretch->begins_function ? PASS_UNCOUNTED
										       : PASS_OUTSIDE;
	} else if (landmark == LANDMARK_UNKNOWN && is_counted(step->state)) {
		step->state = PASS_DONE;
	} else if (landmark == LANDMARK_UNPLACED && step->state == PASS_OUTSIDE) {
		step->state = PASS_GUARDED;
	}
}

static bool jumps_to_join(const struct flow *flow, const struct step *step)
{
	return step->from != step->to - 1 && step->from != FROM_CALLER && flow_is_join(flow, step->to);
}

/* Whether the line's next call or store in the block is one of several copies, as in an unrolled loop. */
static bool leads_to_copy(const struct landmarks *landmarks, uint32_t start)
{
	const struct flow *flow = landmarks->flow;
	for (uint32_t i = start; i < flow->nodes.count && (i == start || !flow_begins_block(flow, i)); i++) {
		enum instruction_kind kind = flow_effect_of(&flow->nodes.items[i]);
		if (landmarks->stations[i].can_carry &&
		    (kind == INSTRUCTION_CALL || kind == INSTRUCTION_STORE))
			return landmarks_count_copies(landmarks, i) > 1;
	}
	return false;
}

static enum verdict judge(const struct landmarks *landmarks, const struct step *step)
{
	const struct stretch *stretch = &landmarks->stretch;
	const struct station *station = &landmarks->stations[step->to];
	bool has_looped = step->state >= PASS_COUNTED_LOOPED;
	bool is_done = step->state == PASS_DONE || step->state == PASS_DONE_LOOPED;
	if (!is_counted(step->state))
		return VERDICT_FIRST;
	if (!stretch->may_repeat)
		return VERDICT_AGAIN;
	/* A marker just before the label of a later loop is passed in each of its rounds. */
	if (is_done)
		return landmarks->uses_markers && jumps_to_join(landmarks->flow, step) &&
				       station->line != stretch->line && stretch->statement &&
				       !stretch->may_repeat_untested
			       ? VERDICT_AGAIN
			       : VERDICT_FIRST;
	if (!has_looped && landmarks->uses_markers)
		return VERDICT_AGAIN;
	if (!has_looped) {
		bool may_be_unrolled = stretch->loop || stretch->is_in_callers_loop ||
				       (stretch->may_repeat_untested &&
					!(stretch->outline && stretch->outline->can_restart));
		return may_be_unrolled && !(stretch->is_loop && stretch->line) &&
				       leads_to_copy(landmarks, step->to)
			       ? VERDICT_FIRST
			       : VERDICT_AGAIN;
	}
	if (stretch->is_loop && stretch->line)
		return VERDICT_AGAIN;
	if (stretch->is_loop || (stretch->line && station->is_in_callee))
		return stretch->may_repeat_untested ? VERDICT_UNSURE : VERDICT_AGAIN;
	return VERDICT_FIRST;
}

/* Passes the counters of the step's instruction, from number `next` on, whose views are below a limit. */
static size_t pass_counters(struct passes *passes, size_t next, int view_limit, struct step *step)
{
	const counter_list *counters = passes->counters;
	for (; next < counters->count && counters->items[next].index == step->to &&
	       counters->items[next].view < view_limit;
	     next++) {
		const struct counter *counter = &counters->items[next];
		if (counter->from != FROM_ANYWHERE && counter->from != step->from)
			continue;
		enum verdict verdict = judge(passes->landmarks, step);
		if (step->records)
			vec_push(&passes->arrivals,
				 (struct arrival){ next, step->from, step->state, verdict });
		step->state = verdict == VERDICT_AGAIN ? step->state : PASS_COUNTED;
		step->is_interrupted = true;
		step->counts++;
	}
	return next;
}

/*
 * Rows do not say on which side of a label a marker stands. A jump to the label is taken to pass those
 * markers that suit where it comes from.
 */
static bool is_before_label(const struct landmarks *landmarks, const struct marker *marker,
			    const struct step *step)
{
	const struct stretch *stretch = &landmarks->stretch;
	if (!jumps_to_join(landmarks->flow, step))
		return false;
	if (!landmark_leaves(marker->landmark))
		return step->state == PASS_OUTSIDE ||
		       (step->state == PASS_GUARDED && landmarks->stations[step->to].line != marker->line);
	bool stays = line_is_in_stretch(stretch, landmarks->stations[step->to].line);
	landmarks_for_each_marker(other, landmarks, step->to)
		stays |= other > marker && landmark_is_inside(other->landmark);
	if (stretch->is_loop && step->state >= PASS_COUNTED_LOOPED)
		return stays;
	bool begins_round =
		marker->landmark == LANDMARK_ENTRY || (stretch->loop && marker->line == stretch->loop->first);
	return stays && !begins_round && step->state >= PASS_UNCOUNTED &&
	       marker->line != stretch->guard_first;
}

/*
 * gcc lets the markers of a block's last, empty statements slip into the code that follows the block. So a
 * marker shows nothing to a path from outside if the stretch is left again at the same address.
 */
static bool has_slipped(const struct landmarks *landmarks, const struct marker *marker,
			const struct step *step)
{
	if (step->state >= PASS_UNCOUNTED || !landmark_is_inside(marker->landmark))
		return false;
	landmarks_for_each_marker(other, landmarks, step->to) {
		if (other > marker && landmark_leaves(other->landmark))
			return true;
	}
	return false;
}

/* Whether a path from outside may pass the marker only because it shares the code. */
static bool is_weak(const struct landmarks *landmarks, const struct marker *marker, const struct step *step)
{
	if (step->state >= PASS_UNCOUNTED || !landmark_is_inside(marker->landmark))
		return false;
	return (step->state == PASS_OUTSIDE && marker->landmark == LANDMARK_LATER) ||
	       !line_is_in_stretch(&landmarks->stretch, landmarks->stations[step->to].line);
}

static size_t first_counter_at(const struct passes *passes, uint32_t index)
{
	size_t first = 0;
	if (!passes->has_counter[index])
		return passes->counters->count;
	while (first < passes->counters->count && passes->counters->items[first].index != index)
		first++;
	return first;
}

static struct step take_step(struct passes *passes, struct step step)
{
	const struct landmarks *landmarks = passes->landmarks;
	if (step.from != FROM_CALLER && is_counted(step.state) && step.state < PASS_COUNTED_LOOPED &&
	    flow_closes_loop(landmarks->flow, step.from, step.to))
		step.state += LOOPED;
	size_t next = first_counter_at(passes, step.to);
	landmarks_for_each_marker(marker, landmarks, step.to) {
		next = pass_counters(passes, next, marker->view + (marker->landmark != LANDMARK_ENTRY),
				     &step);
		if (is_before_label(landmarks, marker, &step) || has_slipped(landmarks, marker, &step) ||
		    (passes->is_wary && is_weak(landmarks, marker, &step)))
			continue;
		step.misses += step.state == PASS_UNCOUNTED && landmark_leaves(marker->landmark);
		meet(&landmarks->stretch, marker->landmark, &step);
	}
	pass_counters(passes, next, INT32_MAX, &step);
	step.misses += step.state == PASS_UNCOUNTED && landmark_leaves(landmarks->stations[step.to].landmark);
	meet(&landmarks->stretch, landmarks->stations[step.to].landmark, &step);
	if (step.state == PASS_UNCOUNTED && flow_leaves_at(landmarks->flow, step.to)) {
		step.misses++;
		step.is_missed |= !step.is_interrupted;
	}
	return step;
}

struct step passes_try_step(struct passes *passes, uint32_t from, uint32_t to, enum pass_state state)
{
	return take_step(passes, (struct step){ from, to, .state = state });
}

static void pass_stand_ins(const struct passes *passes, struct step *step)
{
	vec_for_each(stand_in, &passes->stand_ins) {
		if (stand_in->to != step->to ||
		    (stand_in->from != FROM_ANYWHERE && stand_in->from != step->from))
			continue;
		if (step->misses)
			step->misses--;
		else if (!is_counted(step->state))
			step->state = PASS_COUNTED;
	}
}

/* Whether a path that takes the step will leave its pass uncounted, with nothing between. */
static bool is_doomed(const struct passes *passes, const struct step *taken)
{
	return taken->is_missed || (!taken->is_interrupted && !is_counted(taken->state) &&
				    passes->doomed[taken->to] >> taken->state & 1);
}

/* The view at which the line begins at an instruction: that of its marker, or else the instruction's own. */
static int view_for_counter(const struct landmarks *landmarks, uint32_t index)
{
	const struct flow_node *node = &landmarks->flow->nodes.items[index];
	landmarks_for_each_marker(marker, landmarks, index) {
		if (marker->landmark == LANDMARK_OWN)
			return marker->view;
	}
	return node->row && node->row->address == node->instruction.address ? node->row->view : 0;
}

/* The step from a state before the instruction's own markers, whatever comes before those. */
static bool needs_counter(struct passes *passes, struct step step)
{
	const struct landmarks *landmarks = passes->landmarks;
	if (!landmarks->stations[step.to].can_carry || passes->banned[step.to] ||
	    passes->has_counter[step.to])
		return false;
	step.records = false;
	struct step taken = take_step(passes, step);
	return taken.is_missed || (!is_counted(taken.state) && passes->doomed[step.to] >> taken.state & 1);
}

static void walk(struct passes *passes, counter_list *added)
{
	const struct landmarks *landmarks = passes->landmarks;
	const struct flow *flow = landmarks->flow;
	scoped_free bool *is_added = flow_new_set(flow);
	scoped_vec VEC(struct step) pending = { 0 };
	memset(passes->states, 0, flow->nodes.count * sizeof(*passes->states));
	vec_push(&pending, (struct step){ FROM_CALLER, flow->entry, passes->first_state, .records = !added });
	while (pending.count) {
		struct step step = pending.items[--pending.count];
		if (added && !is_added[step.to] && needs_counter(passes, step)) {
			is_added[step.to] = true;
			vec_push(added, (struct counter){ step.to, view_for_counter(landmarks, step.to),
							  FROM_ANYWHERE, NULL, false });
		}
		step = take_step(passes, step);
		pass_stand_ins(passes, &step);
		passes->has_miss |= step.misses && step.records;
		if (is_added[step.to] && !is_counted(step.state) &&
		    (step.state == PASS_UNCOUNTED || !step.is_interrupted))
			step.state = PASS_COUNTED;
		if (passes->states[step.to] >> step.state & 1)
			continue;
		passes->states[step.to] |= (uint16_t)(1 << step.state);
		flow_for_each_successor(successor, flow, step.to)
			vec_push(&pending,
				 (struct step){ step.to, successor, step.state, .records = !added });
	}
}

void passes_follow(struct passes *passes, const struct landmarks *landmarks, counter_list *counters)
{
	size_t count = landmarks->flow->nodes.count;
	*passes = (struct passes){ landmarks, counters, xalloc(count, sizeof(uint16_t)),
				   .has_counter = flow_new_set(landmarks->flow) };
	struct instance *copy = landmarks->copies->items[0];
	bool is_entered = landmarks->stretch.begins_function && !instance_is_inlined(copy) &&
			  !address_is_part(copy->unit->debug, instance_entry(copy));
	passes->first_state = is_entered ? PASS_UNCOUNTED : PASS_OUTSIDE;
	vec_for_each(counter, counters)
		passes->has_counter[counter->index] = true;
	walk(passes, NULL);
}

void passes_follow_again(struct passes *passes)
{
	passes->has_miss = false;
	passes->arrivals.count = 0;
	walk(passes, NULL);
}

void passes_deinit(struct passes *passes)
{
	free(passes->states);
	free(passes->has_counter);
	free(passes->doomed);
	vec_deinit(&passes->arrivals);
	vec_deinit(&passes->stand_ins);
}

static void find_doomed(struct passes *passes)
{
	const struct flow *flow = passes->landmarks->flow;
	passes->doomed = xalloc(flow->nodes.count, sizeof(uint8_t));
	for (bool grew = true; grew;) {
		grew = false;
		for (uint32_t i = (uint32_t)flow->nodes.count; i-- > 0;) {
			for (enum pass_state state = PASS_OUTSIDE; state <= PASS_UNCOUNTED; state++) {
				if (!(passes->states[i] >> state & 1) || passes->doomed[i] >> state & 1)
					continue;
				flow_for_each_successor(successor, flow, i) {
					struct step taken = take_step(
						passes, (struct step){ i, successor, .state = state });
					passes->doomed[i] |= (uint8_t)(is_doomed(passes, &taken) << state);
				}
				grew |= passes->doomed[i] >> state & 1;
			}
		}
	}
}

bool passes_add_counters(struct passes *passes, const bool *banned)
{
	scoped_vec counter_list added = { 0 };
	find_doomed(passes);
	passes->banned = banned;
	walk(passes, &added);
	vec_for_each(counter, &added)
		vec_push(passes->counters, *counter);
	return added.count;
}

unsigned passes_states_at(const struct passes *passes, const struct counter *counter)
{
	unsigned states = 0;
	vec_for_each(arrival, &passes->arrivals)
		states |= &passes->counters->items[arrival->counter] == counter ? 1U << arrival->state : 0;
	return states;
}

bool passes_can_count_edge(const struct passes *passes, uint32_t from, uint32_t to)
{
	if (from == FROM_CALLER)
		return !instance_is_inlined(passes->landmarks->copies->items[0]);
	const struct flow_node *node = &passes->landmarks->flow->nodes.items[from];
	/* A callee returns to the label itself, so nothing can be patched that only falls through from a
	 * call. */
	if (node->instruction.kind == INSTRUCTION_CALL || node->case_count)
		return false;
	return (node->next == to) != (node->target == to);
}
