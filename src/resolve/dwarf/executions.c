/*
 * The instructions of a line are scattered: a `for` header has three pieces, a condition has one for each
 * operand, and the scheduler mixes lines. An execution begins at each instruction of the line that control
 * can reach without passing another. An optimiser upsets that rule in three ways. It computes part of the
 * line early on some paths (see drop_early_parts()), it unrolls loops (add_unrolled_copies()), and it lifts
 * part of the line out of a loop (follow_into_loops()).
 */
#include "resolve/dwarf/executions.h"

/* Bounds the searches, each of which may visit the whole function. */
#define SEARCH_LIMIT 256

struct piece {
	const struct flow *flow;
	const uint32_t *origins;
	uint32_t count; /* of instructions in the function */
	bool *starts;
	unsigned searches;
};

static const struct semantics *instruction_at(const struct piece *piece, uint32_t index)
{
	return &piece->flow->nodes.items[index].instruction;
}

static bool keep_reached(struct piece *piece, const bool *members, const bool *reached)
{
	bool found = false;
	for (uint32_t i = 0; i < piece->count; i++)
		found |= piece->starts[i] = members[i] && reached[i];
	return found;
}

/* Code that only an exception reaches counts only if the piece has no other: a catch block, not a
 * clean-up. */
static void find_first_reached(struct piece *piece)
{
	scoped_free bool *members = flow_new_set(piece->flow);
	scoped_free bool *reached = flow_new_set(piece->flow);
	for (uint32_t i = 0; i < piece->count; i++)
		members[i] = piece->origins[i];
	flow_reach_from(piece->flow, piece->flow->entry, members, reached);
	if (keep_reached(piece, members, reached))
		return;
	for (uint32_t i = 0; i < piece->count; i++) {
		if (piece->flow->nodes.items[i].is_orphan)
			flow_reach_from(piece->flow, i, members, reached);
	}
	keep_reached(piece, members, reached);
}

static bool always_leads_to_another(const struct piece *piece, uint32_t start)
{
	scoped_free bool *reached = flow_new_set(piece->flow);
	flow_reach_after(piece->flow, start, piece->starts, reached);
	bool meets_another = false;
	for (uint32_t i = 0; i < piece->count; i++) {
		if (reached[i] && !piece->starts[i] && flow_leaves_at(piece->flow, i))
			return false;
		meets_another |= reached[i] && piece->starts[i];
	}
	return meets_another && !reached[start] && !flow_leaves_at(piece->flow, start);
}

/* Finds the piece's first call or store in the block from `start` on. An execution does that exactly once. */
static uint32_t find_effect(const struct piece *piece, uint32_t start)
{
	for (uint32_t i = start; i < piece->count && (i == start || !flow_begins_block(piece->flow, i));
	     i++) {
		enum instruction_kind kind = instruction_at(piece, i)->kind;
		if (piece->origins[i] && (kind == INSTRUCTION_CALL || kind == INSTRUCTION_STORE))
			return i;
	}
	return FLOW_NONE;
}

static void drop_early_parts(struct piece *piece)
{
	for (uint32_t i = 0; i < piece->count; i++) {
		if (piece->starts[i] && find_effect(piece, i) == FLOW_NONE &&
		    piece->searches++ < SEARCH_LIMIT && always_leads_to_another(piece, i))
			piece->starts[i] = false;
	}
}

static bool is_same_effect(const struct piece *piece, uint32_t a, uint32_t b)
{
	return piece->origins[a] == piece->origins[b] &&
	       flow_effect_of(&piece->flow->nodes.items[a]) == flow_effect_of(&piece->flow->nodes.items[b]) &&
	       instruction_at(piece, a)->target == instruction_at(piece, b)->target;
}

/* Finds where an unrolled copy begins, given its call or store. FLOW_NONE if it has a start, or is no
 * copy. */
static uint32_t start_of_copy(const struct piece *piece, uint32_t start, uint32_t effect, uint32_t copy)
{
	uint32_t found = copy;
	for (uint32_t i = copy;; i--) {
		if (i < copy && is_same_effect(piece, i, effect))
			break;
		if (piece->starts[i])
			return FLOW_NONE;
		if (piece->origins[i] == piece->origins[start])
			found = i;
		if (flow_begins_block(piece->flow, i))
			break;
	}
	/* Stores through a pointer may as well be the pieces of one large value. */
	bool is_certain = instruction_at(piece, effect)->kind == INSTRUCTION_CALL ||
			  instruction_at(piece, effect)->target;
	return is_certain || piece->origins[found] != piece->origins[effect] ? found : FLOW_NONE;
}

static void add_unrolled_copies(struct piece *piece)
{
	for (uint32_t start = 0; start < piece->count; start++) {
		uint32_t effect = piece->starts[start] ? find_effect(piece, start) : FLOW_NONE;
		if (effect == FLOW_NONE || piece->searches++ >= SEARCH_LIMIT)
			continue;
		for (uint32_t i = 0; i < piece->count; i++) {
			uint32_t found = is_same_effect(piece, i, effect)
						 ? start_of_copy(piece, start, effect, i)
						 : FLOW_NONE;
			if (found != FLOW_NONE)
				piece->starts[found] = true;
		}
	}
}

/* Whether the piece itself decides when the loop ends, as a loop's header does. */
static bool controls_loop(const struct piece *piece, const bool *loop)
{
	for (uint32_t i = 0; i < piece->count; i++) {
		const struct flow_node *node = &piece->flow->nodes.items[i];
		if (loop[i] && piece->origins[i] && node->instruction.kind == INSTRUCTION_BRANCH &&
		    (node->next == FLOW_NONE || node->target == FLOW_NONE || !loop[node->next] ||
		     !loop[node->target]))
			return true;
	}
	return false;
}

static bool loop_has_origin(const struct piece *piece, const bool *loop, uint32_t origin)
{
	for (uint32_t i = 0; i < piece->count; i++) {
		if (loop[i] && piece->origins[i] == origin)
			return true;
	}
	return false;
}

/* Moves the starts into a loop. Instructions before it were either lifted out of it, and count no longer, or
 * are a whole iteration that was peeled off, and still count. */
static void move_starts_into(struct piece *piece, const bool *loop)
{
	scoped_free bool *stops = flow_new_set(piece->flow);
	scoped_free bool *entered = flow_new_set(piece->flow);
	for (uint32_t i = 0; i < piece->count; i++)
		stops[i] = loop[i] && piece->origins[i];
	flow_reach_from(piece->flow, piece->flow->entry, stops, entered);
	for (uint32_t i = 0; i < piece->count; i++) {
		if (piece->starts[i] && entered[i] && !loop_has_origin(piece, loop, piece->origins[i]))
			piece->starts[i] = false;
		piece->starts[i] |= stops[i] && entered[i];
	}
}

static void follow_into_loops(struct piece *piece)
{
	scoped_free bool *settled = flow_new_set(piece->flow);
	bool is_block_tried = false;
	for (uint32_t i = 0; i < piece->count && piece->searches < SEARCH_LIMIT; i++) {
		is_block_tried &= !flow_begins_block(piece->flow, i);
		if (!piece->origins[i] || is_block_tried || settled[i])
			continue;
		is_block_tried = true;
		if (piece->starts[i])
			continue;
		piece->searches++;
		scoped_free bool *loop = flow_find_loop(piece->flow, i, piece->starts);
		if (loop[i] && !controls_loop(piece, loop))
			move_starts_into(piece, loop);
		for (uint32_t j = 0; j < piece->count; j++)
			settled[j] |= loop[j];
	}
}

bool *executions_find(const struct flow *flow, const uint32_t *origins, bool is_optimised)
{
	struct piece piece = { .flow = flow,
			       .origins = origins,
			       .count = (uint32_t)flow->nodes.count,
			       .starts = flow_new_set(flow) };
	find_first_reached(&piece);
	if (is_optimised) {
		drop_early_parts(&piece);
		add_unrolled_copies(&piece);
		follow_into_loops(&piece);
	}
	return piece.starts;
}
