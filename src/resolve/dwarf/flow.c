#include "resolve/dwarf/flow.h"

typedef VEC(uint32_t) index_list;

static bool falls_through(enum step_kind kind)
{
	return kind != STEP_JUMP && kind != STEP_INDIRECT_JUMP && kind != STEP_RETURN && kind != STEP_TRAP;
}

static void decode_range(struct flow *flow, const struct object *object, struct code_range range)
{
	struct cursor code = object_bytes_from(object, range.start);
	const uint8_t *start = code.at;
	size_t first = flow->steps.count;
	struct step step;
	for (uint64_t at = range.start; at < range.end && step_decode(&code, at, &step);) {
		if (flow->steps.count > first && falls_through(vec_last(&flow->steps)->step.kind))
			vec_last(&flow->steps)->next = (uint32_t)flow->steps.count;
		vec_push(&flow->steps,
			 (struct flow_step){ .step = step, .next = FLOW_NONE, .target = FLOW_NONE });
		at = range.start + (uint64_t)(code.at - start);
	}
}

static uint32_t index_at(const struct flow *flow, uint64_t address)
{
	uint32_t index = flow_from(flow, address);
	return index < flow->steps.count && flow->steps.items[index].step.address == address ? index
											     : FLOW_NONE;
}

static void link_steps(struct flow *flow)
{
	vec_for_each(step, &flow->steps) {
		if (step->step.kind == STEP_BRANCH || step->step.kind == STEP_JUMP)
			step->target = index_at(flow, step->step.target);
		if (step->target != FLOW_NONE)
			flow->steps.items[step->target].is_target = true;
	}
	bool is_fallen_into = false;
	for (uint32_t i = 0; i < flow->steps.count; i++) {
		struct flow_step *step = &flow->steps.items[i];
		bool is_led_to = is_fallen_into || step->is_target || i == flow->entry;
		bool is_filler =
			!is_led_to && (step->step.kind == STEP_PADDING || step->step.kind == STEP_TRAP);
		step->is_orphan = !is_led_to && !is_filler;
		is_fallen_into = step->next != FLOW_NONE && !is_filler;
	}
}

const struct flow *function_flow(struct instance *function)
{
	struct debug_info *debug = function->unit->debug;
	if (debug->latest_flow && debug->latest_flow->function == function)
		return debug->latest_flow;
	flow_destroy(debug->latest_flow);
	struct flow *flow = debug->latest_flow = xalloc(1, sizeof(*flow));
	flow->function = function;
	uint64_t decoded = 0;
	vec_for_each(span, &function->unit->functions) {
		if (span->index == function->function && span->range.start >= decoded) {
			decode_range(flow, debug->object, span->range);
			decoded = span->range.end;
		}
	}
	int view;
	flow->entry = index_at(flow, instance_entry(function, &view));
	link_steps(flow);
	return flow;
}

void flow_destroy(struct flow *flow)
{
	if (flow)
		vec_deinit(&flow->steps);
	free(flow);
}

uint32_t flow_from(const struct flow *flow, uint64_t address)
{
	uint32_t low = 0;
	uint32_t high = (uint32_t)flow->steps.count;
	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		if (flow->steps.items[middle].step.address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool flow_begins_block(const struct flow *flow, uint32_t index)
{
	const struct flow_step *step = &flow->steps.items[index];
	return index == 0 || step->is_target || step[-1].next != index || step[-1].step.kind == STEP_BRANCH;
}

bool flow_is_join(const struct flow *flow, uint32_t index)
{
	const struct flow_step *steps = flow->steps.items;
	return index > 0 && index < flow->steps.count && steps[index].is_target &&
	       steps[index - 1].next == index && steps[index - 1].step.kind != STEP_PADDING;
}

bool *flow_new_set(const struct flow *flow)
{
	return xalloc(flow->steps.count + 1, sizeof(bool));
}

struct search {
	const struct flow *flow;
	const bool *stops;
	bool *reached;
	index_list pending;
	bool has_reached_orphans;
};

static void reach(struct search *search, uint32_t index)
{
	if (index == FLOW_NONE || search->reached[index])
		return;
	search->reached[index] = true;
	if (!search->stops[index])
		vec_push(&search->pending, index);
}

/* An indirect jump is taken to lead to everything that nothing else leads to. */
static void reach_successors(struct search *search, uint32_t index)
{
	const struct flow_step *steps = search->flow->steps.items;
	reach(search, steps[index].next);
	reach(search, steps[index].target);
	if (steps[index].step.kind != STEP_INDIRECT_JUMP || steps[index].step.target ||
	    search->has_reached_orphans)
		return;
	search->has_reached_orphans = true;
	for (uint32_t i = 0; i < search->flow->steps.count; i++) {
		if (steps[i].is_orphan)
			reach(search, i);
	}
}

static void finish_search(struct search *search)
{
	while (search->pending.count)
		reach_successors(search, search->pending.items[--search->pending.count]);
	vec_deinit(&search->pending);
}

void flow_reach_from(const struct flow *flow, uint32_t start, const bool *stops, bool *reached)
{
	struct search search = { .flow = flow, .stops = stops };
	search.reached = reached;
	reach(&search, start);
	finish_search(&search);
}

void flow_reach_after(const struct flow *flow, uint32_t start, const bool *stops, bool *reached)
{
	struct search search = { .flow = flow, .stops = stops };
	search.reached = reached;
	reach_successors(&search, start);
	finish_search(&search);
}

bool flow_leaves_at(const struct flow *flow, uint32_t index)
{
	const struct flow_step *step = &flow->steps.items[index];
	bool branches = step->step.kind == STEP_BRANCH || step->step.kind == STEP_JUMP;
	return step->step.kind == STEP_RETURN || step->step.kind == STEP_INDIRECT_JUMP ||
	       (branches && step->target == FLOW_NONE);
}

static bool holds(const bool *set, uint32_t index)
{
	return index != FLOW_NONE && set[index];
}

bool *flow_find_loop(const struct flow *flow, uint32_t member, const bool *stops)
{
	scoped_free bool *ahead = flow_new_set(flow);
	bool *loop = flow_new_set(flow);
	flow_reach_after(flow, member, stops, ahead);
	loop[member] = ahead[member];
	bool has_orphan = flow->steps.items[member].is_orphan;
	for (bool grew = loop[member]; grew;) {
		grew = false;
		for (uint32_t i = (uint32_t)flow->steps.count; i-- > 0;) {
			const struct flow_step *step = &flow->steps.items[i];
			bool leads_back = holds(loop, step->next) || holds(loop, step->target) ||
					  (has_orphan && step->step.kind == STEP_INDIRECT_JUMP);
			if (!loop[i] && ahead[i] && !stops[i] && leads_back) {
				loop[i] = grew = true;
				has_orphan |= step->is_orphan;
			}
		}
	}
	return loop;
}
