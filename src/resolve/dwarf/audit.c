/*
 * The line table gives a first guess at a place's spots (markers.c, executions.c), but an optimiser upsets
 * it. Jump threading skips a statement's marker or its test. The scheduler runs a line's arithmetic before
 * the branch that decides whether the line runs. A loop's header loses its first statement. Equal tails are
 * merged.
 *
 * So the guess is tried on every path (passes.h), and mended in rounds until no fault is left. Only a result
 * with no fault replaces the guess.
 */
#include "resolve/dwarf/audit.h"

#include "arch/abi.h"
#include "resolve/dwarf/audit_loops.h"
#include "resolve/dwarf/passes.h"

#define ROUND_LIMIT 12
/* How many instructions after a counter are searched for what confirms it. */
#define SEARCH_LIMIT 256

static const char missed[] = "the compiler left no trace of it on some paths, so hits may be missed";
static const char unguarded[] =
	"the compiler moved or merged its instructions, so it may be hit when it did not run";
static const char vanishing[] = "it is inlined and only computes a value, so the compiler may have "
				"merged or removed some copies";

struct audit {
	struct landmarks landmarks;
	counter_list counters;
	bool *banned; /* the instructions that have proved unfit for a counter */
	bool is_optimised;
	bool is_changed;
	const char *doubt;
	const char *first_fault;
};

static void audit_deinit(struct audit *audit)
{
	landmarks_deinit(&audit->landmarks);
	vec_deinit(&audit->counters);
	free(audit->banned);
}

static const struct flow_node *node_at(const struct audit *audit, uint32_t index)
{
	return &audit->landmarks.flow->nodes.items[index];
}

static bool has_own_marker(const struct landmarks *landmarks, uint32_t index)
{
	landmarks_for_each_marker(marker, landmarks, index) {
		if (marker->landmark == LANDMARK_OWN || marker->landmark == LANDMARK_ENTRY)
			return true;
	}
	return false;
}

static void ban_block(struct audit *audit, struct counter *counter)
{
	const struct flow *flow = audit->landmarks.flow;
	counter->is_dropped = true;
	for (uint32_t i = counter->index;
	     i < flow->nodes.count && (i == counter->index || !flow_begins_block(flow, i)); i++)
		audit->banned[i] = true;
}

enum backing {
	BACKING_FIRM,  /* a landmark of the stretch follows on some path, and nothing speaks against it */
	BACKING_NONE,  /* no landmark tells */
	BACKING_EARLY, /* it comes before a branch that decides whether the line runs */
};

/* Looks at what follows a counter that stands on a floating instruction. */
static enum backing find_backing(const struct audit *audit, uint32_t start)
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

/* A bit for each state in which control gets to the counter. */
static unsigned states_at(const struct passes *passes, const struct counter *counter)
{
	unsigned states = 0;
	vec_for_each(arrival, &passes->arrivals)
		states |= &passes->counters->items[arrival->counter] == counter ? 1U << arrival->state : 0;
	return states;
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
		unsigned states = states_at(passes, counter);
		if (!audit->is_optimised || !(states & (1 << PASS_OUTSIDE | 1 << PASS_GUARDED)) ||
		    (audit->landmarks.uses_markers && counter->origin))
			continue;
		enum backing backing = find_backing(audit, counter->index);
		/* A jump keeps the line of any one of the tails that were merged. */
		bool is_stray = backing == BACKING_NONE && states == 1 << PASS_OUTSIDE &&
				node_at(audit, counter->index)->instruction.kind == INSTRUCTION_JUMP &&
				has_own_landmark(&audit->landmarks);
		if (backing == BACKING_EARLY || is_stray) {
			ban_block(audit, counter);
			has_dropped = true;
		}
	}
	return has_dropped;
}

static bool can_count_edge(const struct audit *audit, uint32_t from, uint32_t to)
{
	if (from == FROM_CALLER)
		return !instance_is_inlined(audit->landmarks.copies->items[0]);
	const struct flow_node *node = node_at(audit, from);
	/* A callee returns to the label itself, so nothing can be patched that only falls through from a
	 * call. */
	return node->instruction.kind == INSTRUCTION_JUMP ||
	       (node->next == to && node->target != to && node->instruction.kind != INSTRUCTION_CALL);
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
		    (edge->value == 1 && !can_count_edge(audit, (uint32_t)edge->key, counter.index)))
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

/* gcc lets the marker of a macro's last, empty statement slip past the label at which the macro's paths end.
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
	bool has_dropped = false;
	vec_for_each(counter, &audit->counters) {
		if (is_counted[counter->index] && !(states_at(passes, counter) & 1 << PASS_UNCOUNTED) &&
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
		if (is_before && can_count_edge(audit, counter->index - 1, counter->index)) {
			counter->from = counter->index - 1;
			is_changed = true;
		} else {
			audit->doubt = SPOT_SHARED_CAVEAT;
		}
	}
	return is_changed;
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

/* One side of the guard's test leads to the line. Where a copy of the test has no such side, the line is
 * lost. */
static bool has_lost_guard(const struct audit *audit, const struct passes *passes)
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
	return states_at(passes, counter) &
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

static void check_arrivals(struct audit *audit, const struct passes *passes)
{
	const struct landmarks *landmarks = &audit->landmarks;
	vec_for_each(arrival, &passes->arrivals) {
		uint32_t index = audit->counters.items[arrival->counter].index;
		if (arrival->verdict == VERDICT_UNSURE || may_head_loop(audit, arrival))
			audit->doubt = "it begins at the top of a loop, so it may be hit each time round";
		else if (arrival->state == PASS_OUTSIDE && landmarks->stretch.guard_first &&
			 !landmarks->uses_markers && !audit->doubt &&
			 find_backing(audit, index) != BACKING_FIRM)
			audit->doubt = unguarded;
		else if (!landmarks->uses_markers && audit->is_optimised &&
			 (arrival->state != PASS_UNCOUNTED) && skips_first_operand(audit, index))
			audit->doubt = "the compiler merged its first test with another line's, so hits may "
				       "be missed";
		else if (landmarks->uses_markers && is_merged_tail(audit, passes, arrival))
			audit->doubt = SPOT_SHARED_CAVEAT;
	}
}

static int compare_counters(const void *left, const void *right)
{
	const struct counter *a = left;
	const struct counter *b = right;
	return COMPARE(a->index, b->index) ?: COMPARE(a->view, b->view) ?: COMPARE(a->from, b->from);
}

/*
 * Unoptimised code loses nothing, but a loop's header may have no instruction before the loop. Where a macro
 * defines a function, and so hides its outline, every marker has the position of the entry's.
 */
static bool can_find_misses(const struct audit *audit)
{
	const struct stretch *stretch = &audit->landmarks.stretch;
	if (!audit->is_optimised)
		return stretch->line && stretch->is_loop;
	return stretch->line || stretch->outline || !audit->landmarks.uses_markers;
}

/* Returns whether the counters have changed, and must be tried again. */
static bool try_counters(struct audit *audit)
{
	vec_remove_if(counter, &audit->counters, counter->is_dropped);
	vec_sort(&audit->counters, compare_counters);
	vec_drop_repeats(&audit->counters, compare_counters);
	scoped(passes_deinit) struct passes passes = { 0 };
	passes_follow(&passes, &audit->landmarks, &audit->counters);
	audit->doubt = NULL;
	const char *fault = drop_unbacked(audit, &passes) || drop_macro_ends(audit, &passes) ? unguarded
			    : settle_repeats(audit, &passes) || settle_labels(audit, &passes)
				    ? SPOT_SHARED_CAVEAT
				    : NULL;
	if (!fault && passes.has_miss && (audit->is_changed || can_find_misses(audit))) {
		audit->doubt = missed;
		/* Without the outline, a stray line number on a branch cannot be told from a lost marker. */
		bool can_add = audit->landmarks.stretch.outline || !audit->landmarks.uses_markers;
		fault = can_add && passes_add_counters(&passes, audit->banned) ? missed : NULL;
	}
	if (!fault && !audit->doubt)
		check_arrivals(audit, &passes);
	if (!fault && !audit->doubt && has_lost_guard(audit, &passes))
		audit->doubt = "the compiler left no trace of it after a copy of the test before it, so hits "
			       "may be missed";
	audit->first_fault = audit->first_fault ?: fault;
	return fault;
}

/* On a line like `} else if (...) {`, the jump that ends the block before is no part of the statement. */
static bool ends_block_before(const struct audit *audit, uint32_t index)
{
	const struct stretch *stretch = &audit->landmarks.stretch;
	const struct flow_node *node = node_at(audit, index);
	return stretch->statement && stretch->statement->first == stretch->line &&
	       !audit->landmarks.uses_markers && node->instruction.kind == INSTRUCTION_JUMP &&
	       !audit->landmarks.stations[index].is_in_callee && node->row && node->row->column &&
	       node->row->column < stretch->statement->column;
}

/* An instruction with no line of its own, such as a late prologue's, seems to have that of the one before it.
 */
static bool only_inherits_line(const struct audit *audit, uint32_t index)
{
	const struct flow_node *node = node_at(audit, index);
	if (!audit->is_optimised || audit->landmarks.uses_markers || !node->row ||
	    !flow_begins_block(audit->landmarks.flow, index))
		return false;
	bool moves_stack = node->instruction.kind == INSTRUCTION_PLAIN &&
			   node->instruction.writes.registers >> native_abi.stack_pointer & 1;
	return !audit->landmarks.stations[index].line ||
	       (moves_stack && node->row->address < node->instruction.address);
}

static bool make_counters(struct audit *audit, const spot_list *spots)
{
	const struct flow *flow = audit->landmarks.flow;
	vec_for_each(spot, spots) {
		uint32_t index = flow_at(flow, spot->address);
		if (index == FLOW_NONE || spot->repeated_in)
			return false;
		struct counter counter = { index, spot->view, spot->after ? index - 1 : FROM_ANYWHERE, spot,
					   ends_block_before(audit, index) ||
						   only_inherits_line(audit, index) };
		audit->is_changed |= audit->banned[index] = counter.is_dropped;
		vec_push(&audit->counters, counter);
	}
	return flow->entry != FLOW_NONE;
}

/* Of the copies, the one that holds an instruction; or else the first. */
static struct instance *copy_at(const struct audit *audit, uint32_t index)
{
	struct instance *found = audit->landmarks.copies->items[0];
	vec_for_each(copy, audit->landmarks.copies)
		found = instance_holds(*copy, node_at(audit, index)->instance) ? *copy : found;
	return found;
}

static struct spot make_spot(const struct audit *audit, const struct counter *counter)
{
	const struct flow_node *node = node_at(audit, counter->index);
	struct spot spot = counter->origin ? *counter->origin
					   : (struct spot){ copy_at(audit, counter->index),
							    .is_entry = !audit->landmarks.stretch.line };
	spot.address = node->instruction.address;
	spot.view = counter->view;
	spot.caveat = NULL;
	spot.after = 0;
	spot.is_entry |= counter->from == FROM_CALLER;
	if (counter->from >= FROM_CALLER)
		return spot;
	const struct flow_node *from = node_at(audit, counter->from);
	if (from->instruction.kind != INSTRUCTION_JUMP) {
		spot.after = from->instruction.address;
	} else {
		spot.address = from->instruction.address;
		spot.view = from->row && from->row->address == spot.address ? from->row->view : 0;
	}
	return spot;
}

static bool may_vanish(const struct audit *audit)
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

const char *audit_copies(const instance_list *copies, uint32_t line, bool uses_markers, spot_list *spots)
{
	scoped(audit_deinit) struct audit audit = { .is_optimised = function_is_rearranged(
							    instance_function(copies->items[0])) };
	landmarks_init(&audit.landmarks, copies, line, uses_markers);
	audit.banned = flow_new_set(audit.landmarks.flow);
	if (!make_counters(&audit, spots))
		return NULL;
	audit_add_unrolled_copies(&audit.landmarks, &audit.counters);
	audit.is_changed |= audit.counters.count != spots->count;
	unsigned round = 0;
	for (; round < ROUND_LIMIT && try_counters(&audit); round++)
		audit.is_changed = true;
	if (round == ROUND_LIMIT || audit.doubt || (spots->count && !audit.counters.count))
		return audit.first_fault ?: audit.doubt ?: unguarded;
	/* Without the source, too little is known to clear the doubts of the first guess. */
	if (audit.is_changed || audit.landmarks.stretch.statement) {
		spot_list mended = { 0 };
		vec_for_each(counter, &audit.counters)
			vec_push(&mended, make_spot(&audit, counter));
		vec_deinit(spots);
		*spots = mended;
	}
	if (!audit.is_optimised)
		return NULL;
	return audit_loops(&audit.landmarks, &audit.counters)
		       ?: spots->count && may_vanish(&audit) ? vanishing
							     : NULL;
}

bool audit_finds_miss(const instance_list *copies, uint32_t line, const spot_list *spots)
{
	scoped(audit_deinit) struct audit audit = { .is_optimised = true };
	landmarks_init(&audit.landmarks, copies, line, true);
	audit.banned = flow_new_set(audit.landmarks.flow);
	/* A loop's header often loses its first marker, which says nothing of the calls in its test. */
	if (audit.landmarks.stretch.is_loop || !spots->count || !make_counters(&audit, spots))
		return false;
	vec_sort(&audit.counters, compare_counters);
	scoped(passes_deinit) struct passes passes = { 0 };
	passes_follow(&passes, &audit.landmarks, &audit.counters);
	return passes.has_miss || has_lost_guard(&audit, &passes);
}
