/*
 * A vectorised or unrolled loop does several rounds in one block, and a loop may give way to a formula or to
 * a call of memset(). Every path is then counted once, so the audit of paths finds nothing wrong.
 */
#include "resolve/dwarf/audit_loops.h"

/* So many equal operations from one column are copies, and no single expression. */
#define SURE_COPIES 4
#define LOOPS_TRIED 64

static bool is_in_loop(const struct stretch *stretch, uint32_t line)
{
	if (!stretch->loop)
		return line && line != LINE_OF_CALLER;
	return line >= stretch->loop->first && line <= stretch->loop->last;
}

/* Whether the code still has a cycle that stays within the loop around the stretch. */
static bool loop_survives(const struct landmarks *landmarks)
{
	const struct flow *flow = landmarks->flow;
	const struct stretch *stretch = &landmarks->stretch;
	scoped_free bool *stops = flow_new_set(flow);
	for (uint32_t i = 0; stretch->loop && i < flow->nodes.count; i++) {
		uint32_t line = landmarks->stations[i].line;
		stops[i] = flow->nodes.items[i].instruction.kind == INSTRUCTION_BRANCH && line &&
			   !is_in_loop(stretch, line);
	}
	unsigned tried = 0;
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		const struct station *station = &landmarks->stations[i];
		bool is_last_of_its_kind = !is_in_loop(stretch, station[1].line) ||
					   flow_begins_block(flow, MIN(i + 1, flow->nodes.count - 1));
		if (!is_in_loop(stretch, station->line) || !is_last_of_its_kind)
			continue;
		scoped_free bool *reached = flow_new_set(flow);
		flow_reach_after(flow, i, stops, reached);
		if (reached[i] || ++tried == LOOPS_TRIED)
			return true;
	}
	return false;
}

static bool is_loop_gone(const struct landmarks *landmarks)
{
	return (landmarks->stretch.loop || landmarks->stretch.is_in_callers_loop) &&
	       !loop_survives(landmarks);
}

void audit_add_unrolled_copies(const struct landmarks *landmarks, counter_list *counters)
{
	const struct flow *flow = landmarks->flow;
	if (landmarks->uses_markers || counters->count != 1 || !is_loop_gone(landmarks))
		return;
	const struct flow_node *first = &flow->nodes.items[counters->items[0].index];
	bool is_done = false;
	for (uint32_t i = counters->items[0].index + 1; i < flow->nodes.count && !flow_begins_block(flow, i);
	     i++) {
		is_done |= landmarks->stations[i].landmark == LANDMARK_LATER;
		if (is_done && position_of(&flow->nodes.items[i]) == position_of(first)) {
			vec_push(counters, (struct counter){ i, 0, FROM_ANYWHERE, NULL, false });
			is_done = false;
		}
	}
}

struct block {
	uint32_t first;
	uint32_t end;
	bool repeats; /* it is a whole loop */
	bool has_call;
	bool has_vectors;
	bool has_line; /* an instruction or a marker of the line, or of its loop's header */
	size_t counters;
};

static struct block read_block(const struct landmarks *landmarks, const counter_list *counters,
			       uint32_t first)
{
	const struct flow *flow = landmarks->flow;
	const struct statement *loop = landmarks->stretch.loop;
	struct block block = { .first = first, .end = first };
	do {
		const struct flow_node *node = &flow->nodes.items[block.end];
		const struct station *station = &landmarks->stations[block.end];
		block.repeats = node->target == first;
		block.has_call |= node->instruction.kind == INSTRUCTION_CALL;
		block.has_vectors |= node->instruction.is_packed;
		block.has_line |= station->can_carry || (loop && station->line == loop->first);
	} while (++block.end < flow->nodes.count && !flow_begins_block(flow, block.end));
	for (size_t i = 0; block.has_line && i < counters->count; i++)
		block.counters += counters->items[i].index >= first && counters->items[i].index < block.end;
	return block;
}

/* The most instructions in the block that do the same for the same place in the loop. */
static size_t count_copies(const struct landmarks *landmarks, const struct block *block)
{
	scoped(map_deinit) struct map counts = { 0 };
	size_t most = 0;
	for (uint32_t i = block->first; i < block->end; i++) {
		const struct flow_node *node = &landmarks->flow->nodes.items[i];
		if (!node->instruction.operation ||
		    !is_in_loop(&landmarks->stretch, landmarks->stations[i].line))
			continue;
		uint64_t key = hash_number(position_of(node), node->instruction.operation);
		map_put(&counts, key, map_get(&counts, key) + 1);
		most = MAX(most, map_get(&counts, key));
	}
	return most;
}

/* Whether each counter is followed in its block by a call, a store or a branch, which no two rounds can
 * share. */
static bool are_copies_apart(const struct landmarks *landmarks, const counter_list *counters)
{
	const struct flow *flow = landmarks->flow;
	vec_for_each(counter, counters) {
		bool is_apart = false;
		for (uint32_t i = counter->index;
		     i < flow->nodes.count && (i == counter->index || !flow_begins_block(flow, i)); i++) {
			enum instruction_kind kind = flow_effect_of(&flow->nodes.items[i]);
			is_apart |= line_is_in_stretch(&landmarks->stretch, landmarks->stations[i].line) &&
				    kind > INSTRUCTION_PADDING && kind != INSTRUCTION_JUMP &&
				    !flow->nodes.items[i].instruction.is_packed;
		}
		if (!is_apart)
			return false;
	}
	return true;
}

/* Whether one of the line's calls or branches has more copies than the line has counters. */
static bool has_uncounted_copies(const struct landmarks *landmarks, const counter_list *counters)
{
	const struct stretch *stretch = &landmarks->stretch;
	if (landmarks->uses_markers || stretch->is_loop || !(stretch->loop || stretch->is_in_callers_loop))
		return false;
	vec_for_each(counter, counters) {
		uint32_t index = counter->index;
		while (index + 1 < landmarks->flow->nodes.count && !landmarks->stations[index].landmark &&
		       !flow_begins_block(landmarks->flow, index + 1))
			index++;
		/* One test may take several branches, and a `switch` takes many. */
		size_t slack = landmarks->flow->nodes.items[index].instruction.kind == INSTRUCTION_CALL
				       ? 1
				       : SURE_COPIES - 1;
		if (landmarks->stations[index].landmark == LANDMARK_OWN &&
		    landmarks_count_copies(landmarks, index) >= counters->count + slack)
			return !(stretch->statement && stretch->statement->is_switch);
	}
	return false;
}

const char *audit_loops(const struct landmarks *landmarks, const counter_list *counters)
{
	const struct flow *flow = landmarks->flow;
	const struct stretch *stretch = &landmarks->stretch;
	if (!stretch->may_repeat ||
	    (stretch->is_loop && stretch->line && !stretch->loop && !stretch->is_in_callers_loop))
		return NULL;
	for (struct block block = { 0 }; block.end < flow->nodes.count;) {
		block = read_block(landmarks, counters, block.end);
		if (!block.repeats || !block.has_line || block.has_call ||
		    (stretch->is_loop && !block.counters))
			continue;
		if (block.has_vectors)
			return "its loop is vectorised, so one hit may stand for several rounds";
		size_t copies = landmarks->uses_markers ? 0 : count_copies(landmarks, &block);
		if (copies > block.counters && copies >= (counters->count > block.counters ? 2 : SURE_COPIES))
			return "its loop is unrolled, so one hit may stand for several rounds";
	}
	if (has_uncounted_copies(landmarks, counters) ||
	    (counters->count && is_loop_gone(landmarks) &&
	     (counters->count == 1 || (!landmarks->uses_markers && !are_copies_apart(landmarks, counters)))))
		return "the compiler unrolled or replaced its loop, so one hit may stand for several rounds";
	return NULL;
}
