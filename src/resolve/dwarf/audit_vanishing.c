/*
 * An inlined function that only computes a value has no landmark of its own, and the compiler is free to move
 * it, or to let one copy serve for several calls. So its counters are tried against the statement that calls
 * it. Calls of which nothing at all is left are for lost_calls.h.
 */
#include "resolve/dwarf/audit_loops.h"
#include "resolve/dwarf/audit_state.h"

static bool only_computes(const struct flow *flow, const struct instance *copy)
{
	vec_for_each(node, &flow->nodes) {
		enum instruction_kind kind = flow_effect_of(node);
		if (!instance_holds(copy, node->instance))
			continue;
		if (kind == INSTRUCTION_STORE || kind == INSTRUCTION_CALL || kind == INSTRUCTION_BRANCH ||
		    kind == INSTRUCTION_INDIRECT_JUMP)
			return false;
	}
	return true;
}

/* Whether the counters are met once in each execution of the statement that calls an inlined copy. */
static bool follows_call(const struct audit *audit, struct instance *copy)
{
	struct instance *caller = instance_parent(copy);
	instance_list callers = { &caller, 1, 1 };
	scoped(audit_deinit) struct audit outer = { .is_optimised = true };
	landmarks_init(&outer.landmarks, &callers, instance_call_line(copy), false);
	if (!outer.landmarks.stretch.statement || outer.landmarks.stretch.is_loop)
		return false;
	vec_for_each(counter, &audit->counters)
		vec_push(&outer.counters, *counter);
	scoped(passes_deinit) struct passes passes = { 0 };
	passes_follow(&passes, &outer.landmarks, &outer.counters);
	vec_for_each(counter, &outer.counters) {
		if (passes_states_at(&passes, counter) & (1 << PASS_OUTSIDE | 1 << PASS_GUARDED) &&
		    audit_find_backing(&outer, counter->index) == BACKING_EARLY)
			return false;
	}
	return !passes.has_miss && !audit_loops(&outer.landmarks, &outer.counters);
}

bool audit_may_vanish(const struct audit *audit)
{
	const struct landmarks *landmarks = &audit->landmarks;
	if (landmarks->uses_markers)
		return false;
	for (struct instance *copy = landmarks->copies->items[0];
	     instance_is_inlined(copy) && only_computes(landmarks->flow, copy);
	     copy = instance_parent(copy)) {
		/* gcc keeps the line of an instruction that it moves, so that the move does not show. */
		if (function_is_made_by_gcc(instance_function(copy)) || !follows_call(audit, copy))
			return true;
	}
	return false;
}
