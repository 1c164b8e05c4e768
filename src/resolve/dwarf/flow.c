#include "resolve/dwarf/flow.h"

#include "base/sort.h"
#include "resolve/dwarf/callees.h"
#include "resolve/dwarf/flow_tables.h"

static bool falls_through(struct unit *unit, const struct semantics *instruction)
{
	enum instruction_kind kind = instruction->kind;
	if (kind == INSTRUCTION_CALL)
		return call_may_return(unit, instruction);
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
		if (flow->nodes.count > first &&
		    falls_through(flow->function->unit, &vec_last(&flow->nodes)->instruction))
			vec_last(&flow->nodes)->next = (uint32_t)flow->nodes.count;
		vec_push(&flow->nodes, (struct flow_node){ .instruction = instruction,
							   .next = FLOW_NONE,
							   .target = FLOW_NONE,
							   .rank = FLOW_NONE });
		at = range.start + (uint64_t)(code.at - start);
	}
}

uint32_t flow_at(const struct flow *flow, uint64_t address)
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
			node->target = flow_at(flow, node->instruction.target);
		if (node->target != FLOW_NONE)
			flow->nodes.items[node->target].is_target = true;
	}
	flow_read_tables(flow);
	bool is_fallen_into = false;
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		struct flow_node *node = &flow->nodes.items[i];
		bool is_led_to = is_fallen_into || node->is_target || node->is_case || i == flow->entry;
		bool is_filler = !is_led_to && (node->instruction.kind == INSTRUCTION_PADDING ||
						node->instruction.kind == INSTRUCTION_TRAP);
		node->is_orphan = !is_led_to && !is_filler;
		is_fallen_into = node->next != FLOW_NONE && !is_filler;
	}
	flow_link_computed_jumps(flow);
}

static void rank_nodes(struct flow *flow)
{
	struct visit {
		uint32_t index;
		uint32_t successor;
	};
	scoped_vec VEC(struct visit) path = { 0 };
	scoped_free bool *seen = flow_new_set(flow);
	uint32_t rank = (uint32_t)flow->nodes.count;
	for (uint32_t next = flow->entry; next != FLOW_NONE || path.count;) {
		if (next == FLOW_NONE) {
			flow->nodes.items[path.items[--path.count].index].rank = --rank;
		} else if (!seen[next]) {
			seen[next] = true;
			vec_push(&path, (struct visit){ next, 0 });
		}
		next = path.count ? flow_successor(flow, vec_last(&path)->index, vec_last(&path)->successor++)
				  : FLOW_NONE;
	}
}

/* An instance comes after those that it is inlined in, so the innermost is written last. */
static void find_sources(struct flow *flow, struct instance *function)
{
	const struct line_table *table = unit_lines(function->unit);
	vec_for_each(node, &flow->nodes) {
		node->row = line_table_covering(table, node->instruction.address);
		node->instance = function->function;
	}
	scoped_vec range_list ranges = { 0 };
	instance_for_each(instance, function) {
		ranges.count = 0;
		if (instance != function)
			die_ranges(function->unit->debug, &instance->die, &ranges);
		vec_for_each(range, &ranges) {
			for (uint32_t i = flow_from(flow, range->start), end = flow_from(flow, range->end);
			     i < end; i++)
				flow->nodes.items[i].instance =
					(uint32_t)(instance - function->unit->instances.items);
		}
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
	flow->entry = flow_at(flow, instance_entry(function));
	link_nodes(flow);
	rank_nodes(flow);
	find_sources(flow, function);
	return flow;
}

void flow_destroy(struct flow *flow)
{
	if (!flow)
		return;
	vec_deinit(&flow->nodes);
	vec_deinit(&flow->cases);
	free(flow);
}

uint32_t flow_from(const struct flow *flow, uint64_t address)
{
	return (uint32_t)vec_count_below(&flow->nodes, instruction.address, address);
}

bool flow_begins_block(const struct flow *flow, uint32_t index)
{
	const struct flow_node *node = &flow->nodes.items[index];
	return index == 0 || node->is_target || node->is_case || node[-1].next != index ||
	       node[-1].instruction.kind == INSTRUCTION_BRANCH;
}

bool flow_is_join(const struct flow *flow, uint32_t index)
{
	const struct flow_node *nodes = flow->nodes.items;
	return index > 0 && index < flow->nodes.count && nodes[index].is_target &&
	       nodes[index - 1].next == index && nodes[index - 1].instruction.kind != INSTRUCTION_PADDING;
}

uint32_t flow_successor(const struct flow *flow, uint32_t index, uint32_t number)
{
	const struct flow_node *node = &flow->nodes.items[index];
	if (node->case_count)
		return number < node->case_count ? flow->cases.items[node->first_case + number] : FLOW_NONE;
	if (node->next != FLOW_NONE && !number--)
		return node->next;
	return number ? FLOW_NONE : node->target;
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
	uint32_t latest_cases; /* the `first_case` of the latest indirect jump, counted from 1 */
};

static void reach(struct search *search, uint32_t index)
{
	if (index == FLOW_NONE || search->reached[index])
		return;
	search->reached[index] = true;
	if (!search->stops[index])
		vec_push(&search->pending, index);
}

static void reach_successors(struct search *search, uint32_t index)
{
	/* An interpreter has hundreds of jumps with the same cases. */
	const struct flow_node *node = &search->flow->nodes.items[index];
	if (node->case_count && search->latest_cases == node->first_case + 1)
		return;
	if (node->case_count)
		search->latest_cases = node->first_case + 1;
	flow_for_each_successor(successor, search->flow, index)
		reach(search, successor);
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
	       (node->instruction.kind == INSTRUCTION_INDIRECT_JUMP && !node->case_count) ||
	       (branches && node->target == FLOW_NONE);
}

bool *flow_find_loop(const struct flow *flow, uint32_t member, const bool *stops)
{
	scoped_free bool *ahead = flow_new_set(flow);
	bool *loop = flow_new_set(flow);
	flow_reach_after(flow, member, stops, ahead);
	loop[member] = ahead[member];
	for (bool grew = loop[member]; grew;) {
		grew = false;
		for (uint32_t i = (uint32_t)flow->nodes.count; i-- > 0;) {
			if (loop[i] || !ahead[i] || stops[i])
				continue;
			flow_for_each_successor(successor, flow, i)
				loop[i] |= loop[successor];
			grew |= loop[i];
		}
	}
	return loop;
}
