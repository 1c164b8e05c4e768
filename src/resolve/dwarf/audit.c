/*
 * The line table gives a first guess at a place's spots (markers.c, executions.c), but an optimiser upsets
 * it. Jump threading skips a statement's marker or its test. The scheduler runs a line's arithmetic before
 * the branch that decides whether the line runs. A loop's header loses its first statement. Equal tails are
 * merged.
 *
 * So the guess is tried on every path (passes.h), and mended in rounds until no fault is left. Paths that
 * have no instruction of the line get stand-ins (stand_ins.h). Only a result with no fault replaces the
 * guess.
 */
#include "resolve/dwarf/audit.h"

#include "arch/abi.h"
#include "resolve/dwarf/audit_loops.h"
#include "resolve/dwarf/audit_state.h"
#include "resolve/dwarf/stand_ins.h"

#define ROUND_LIMIT 12

static const char vanishing[] = "it is inlined and only computes a value, so the compiler may have "
				"merged or removed some copies";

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

/*
 * A line that makes a call cannot run without it. Paths that seem to miss such a line, and show only markers
 * of later lines, merely share the code of those.
 */
static bool is_merged_only(const struct audit *audit, struct passes *passes)
{
	const struct landmarks *landmarks = &audit->landmarks;
	const struct flow *flow = landmarks->flow;
	if (!landmarks->uses_markers || !audit->counters.count)
		return false;
	vec_for_each(counter, &audit->counters) {
		bool has_call = false;
		for (uint32_t i = counter->index;
		     i < flow->nodes.count && (i == counter->index || !flow_begins_block(flow, i)); i++)
			has_call |= landmarks->stations[i].can_carry &&
				    flow_effect_of(node_at(audit, i)) == INSTRUCTION_CALL;
		if (!has_call)
			return false;
	}
	passes->is_wary = true;
	passes_follow_again(passes);
	if (!passes->has_miss)
		return true;
	passes->is_wary = false;
	passes_follow_again(passes);
	return false;
}

static bool add_stand_ins(struct audit *audit, struct passes *passes)
{
	if (!audit->landmarks.stretch.outline || !stand_ins_find(passes))
		return false;
	vec_for_each(stand_in, &passes->stand_ins)
		vec_push(&audit->stand_ins, *stand_in);
	return true;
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
		audit->doubt = DOUBT_MISSED;
		/* Without the outline, a stray line number on a branch cannot be told from a lost marker. */
		bool can_add = audit->landmarks.stretch.outline || !audit->landmarks.uses_markers;
		fault = can_add && passes_add_counters(&passes, audit->banned) ? DOUBT_MISSED : NULL;
		if (!fault && (is_merged_only(audit, &passes) || add_stand_ins(audit, &passes)))
			audit->doubt = NULL;
	}
	if (!fault && !audit->doubt)
		audit_check_arrivals(audit, &passes);
	if (!fault && !audit->doubt && audit_has_lost_guard(audit, &passes))
		audit->doubt = "the compiler left no trace of it after a copy of the test before it, so hits "
			       "may be missed";
	if (!fault && !audit->doubt && audit->is_optimised)
		audit->sign = audit_find_signs(audit, &passes);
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

/*
 * An instruction with no line of its own seems to have that of the one before it. Such are a late prologue,
 * and in unoptimised code the jump with which a range of cases begins.
 */
static bool only_inherits_line(const struct audit *audit, uint32_t index)
{
	const struct flow_node *node = node_at(audit, index);
	if (audit->landmarks.uses_markers || !node->row || !flow_begins_block(audit->landmarks.flow, index))
		return false;
	if (!audit->is_optimised)
		return node->instruction.kind == INSTRUCTION_JUMP &&
		       node->row->address < node->instruction.address && node[-1].next == FLOW_NONE;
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
		if (index == FLOW_NONE || spot->is_repeated)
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

/* The variant of a destructor that frees the object has none of the statements, and calls another. */
static bool only_calls_variant(const struct audit *audit)
{
	struct instance *copy = audit->landmarks.copies->items[0];
	const struct statement *statement = audit->landmarks.stretch.statement;
	return !audit->counters.count && statement && !statement->is_closing &&
	       !audit->landmarks.uses_markers && *(dwarf_diename(&copy->die) ?: "") == '~' &&
	       !instance_is_inlined(copy);
}

const char *audit_copies(const instance_list *copies, uint32_t line, bool uses_markers, spot_list *spots)
{
	scoped(audit_deinit) struct audit audit = { .is_optimised = function_is_rearranged(
							    instance_function(copies->items[0])) };
	landmarks_init(&audit.landmarks, copies, line, uses_markers);
	audit.banned = flow_new_set(audit.landmarks.flow);
	if (!make_counters(&audit, spots))
		return NULL;
	if (only_calls_variant(&audit))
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
	vec_for_each(stand_in, &audit.stand_ins) {
		vec_push(spots, make_spot(&audit, &(struct counter){ stand_in->to, .from = stand_in->from }));
		vec_last(spots)->is_stand_in = true;
	}
	if (!audit.is_optimised)
		return NULL;
	return audit_loops(&audit.landmarks, &audit.counters) ?: audit.sign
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
