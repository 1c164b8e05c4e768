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
#include "resolve/dwarf/audit_state.h"

#define ROUND_LIMIT 12

static const char missed[] = "the compiler left no trace of it on some paths, so hits may be missed";
static const char vanishing[] = "it is inlined and only computes a value, so the compiler may have "
				"merged or removed some copies";

static void audit_deinit(struct audit *audit)
{
	landmarks_deinit(&audit->landmarks);
	vec_deinit(&audit->counters);
	free(audit->banned);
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
	const char *fault = audit_mend(audit, &passes);
	if (!fault && passes.has_miss && (audit->is_changed || can_find_misses(audit))) {
		audit->doubt = missed;
		/* Without the outline, a stray line number on a branch cannot be told from a lost marker. */
		bool can_add = audit->landmarks.stretch.outline || !audit->landmarks.uses_markers;
		fault = can_add && passes_add_counters(&passes, audit->banned) ? missed : NULL;
	}
	if (!fault && !audit->doubt)
		audit_check_arrivals(audit, &passes);
	if (!fault && !audit->doubt && audit_has_lost_guard(audit, &passes))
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
		return audit.first_fault ?: audit.doubt ?: DOUBT_UNGUARDED;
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
		       ?: spots->count && audit_may_vanish(&audit) ? vanishing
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
	return passes.has_miss || audit_has_lost_guard(&audit, &passes);
}
