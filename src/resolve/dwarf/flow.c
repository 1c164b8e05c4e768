#include "resolve/dwarf/flow.h"

#include "base/sort.h"

typedef VEC(uint32_t) index_list;

static bool falls_through(enum instruction_kind kind)
{
	return kind != INSTRUCTION_JUMP && kind != INSTRUCTION_INDIRECT_JUMP && kind != INSTRUCTION_RETURN &&
	       kind != INSTRUCTION_TRAP;
}

static void decode_range(struct flow *flow, const struct object *object, struct code_range range)
{
	struct cursor code = object_bytes_from(object, range.start);
	const uint8_t *start = code.at;
	size_t first = flow->nodes.count;
	struct semantics instruction;
	for (uint64_t at = range.start; at < range.end && semantics_decode(&code, at, &instruction);) {
		if (flow->nodes.count > first && falls_through(vec_last(&flow->nodes)->instruction.kind))
			vec_last(&flow->nodes)->next = (uint32_t)flow->nodes.count;
		vec_push(&flow->nodes, (struct flow_node){ .instruction = instruction,
							   .next = FLOW_NONE,
							   .target = FLOW_NONE });
		at = range.start + (uint64_t)(code.at - start);
	}
}

static uint32_t index_at(const struct flow *flow, uint64_t address)
{
	uint32_t index = flow_from(flow, address);
	return index < flow->nodes.count && flow->nodes.items[index].instruction.address == address
		       ? index
		       : FLOW_NONE;
}

static void link_nodes(struct flow *flow)
{
	vec_for_each(node, &flow->nodes) {
		if (node->instruction.kind == INSTRUCTION_BRANCH ||
		    node->instruction.kind == INSTRUCTION_JUMP)
			node->target = index_at(flow, node->instruction.target);
		if (node->target != FLOW_NONE)
			flow->nodes.items[node->target].is_target = true;
	}
	bool is_fallen_into = false;
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		struct flow_node *node = &flow->nodes.items[i];
		bool is_led_to = is_fallen_into || node->is_target || i == flow->entry;
		bool is_filler = !is_led_to && (node->instruction.kind == INSTRUCTION_PADDING ||
						node->instruction.kind == INSTRUCTION_TRAP);
		node->is_orphan = !is_led_to && !is_filler;
		is_fallen_into = node->next != FLOW_NONE && !is_filler;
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
	flow->entry = index_at(flow, instance_entry(function));
	link_nodes(flow);
	return flow;
}

void flow_destroy(struct flow *flow)
{
	if (flow)
		vec_deinit(&flow->nodes);
	free(flow);
}

uint32_t flow_from(const struct flow *flow, uint64_t address)
{
	return (uint32_t)vec_count_below(&flow->nodes, instruction.address, address);
}

bool flow_begins_block(const struct flow *flow, uint32_t index)
{
	const struct flow_node *node = &flow->nodes.items[index];
	return index == 0 || node->is_target || node[-1].next != index ||
	       node[-1].instruction.kind == INSTRUCTION_BRANCH;
}

bool flow_is_join(const struct flow *flow, uint32_t index)
{
	const struct flow_node *nodes = flow->nodes.items;
	return index > 0 && index < flow->nodes.count && nodes[index].is_target &&
	       nodes[index - 1].next == index && nodes[index - 1].instruction.kind != INSTRUCTION_PADDING;
}

bool *flow_new_set(const struct flow *flow)
{
	return xalloc(flow->nodes.count + 1, sizeof(bool));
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
	const struct flow_node *nodes = search->flow->nodes.items;
	reach(search, nodes[index].next);
	reach(search, nodes[index].target);
	if (nodes[index].instruction.kind != INSTRUCTION_INDIRECT_JUMP || nodes[index].instruction.target ||
	    search->has_reached_orphans)
		return;
	search->has_reached_orphans = true;
	for (uint32_t i = 0; i < search->flow->nodes.count; i++) {
		if (nodes[i].is_orphan)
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
	const struct flow_node *node = &flow->nodes.items[index];
	bool branches =
		node->instruction.kind == INSTRUCTION_BRANCH || node->instruction.kind == INSTRUCTION_JUMP;
	return node->instruction.kind == INSTRUCTION_RETURN ||
	       node->instruction.kind == INSTRUCTION_INDIRECT_JUMP || (branches && node->target == FLOW_NONE);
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
	bool has_orphan = flow->nodes.items[member].is_orphan;
	for (bool grew = loop[member]; grew;) {
		grew = false;
		for (uint32_t i = (uint32_t)flow->nodes.count; i-- > 0;) {
			const struct flow_node *node = &flow->nodes.items[i];
			bool leads_back = holds(loop, node->next) || holds(loop, node->target) ||
					  (has_orphan && node->instruction.kind == INSTRUCTION_INDIRECT_JUMP);
			if (!loop[i] && ahead[i] && !stops[i] && leads_back) {
				loop[i] = grew = true;
				has_orphan |= node->is_orphan;
			}
		}
	}
	return loop;
}
