/*
 * A stand-in must be crossed only by passes that would otherwise be missed, and once by each. The earliest
 * such edge is the best, because further on the path joins others. Each stand-in changes the states behind
 * it, so the paths are followed again before the next is chosen, and all are checked at the end.
 */
#include "resolve/dwarf/stand_ins.h"

#define STAND_IN_LIMIT 16

/* Whether the program stops or throws there, perhaps before the line has run. */
static bool ends_early(const struct landmarks *landmarks, uint32_t index)
{
	return flow_successor(landmarks->flow, index, 0) == FLOW_NONE &&
	       !flow_leaves_at(landmarks->flow, index) &&
	       landmarks->stations[index].line < landmarks->stretch.own_first;
}

/* A conditional tail call ends some passes and not others, and no edge stands for that. */
static bool may_leave(const struct flow *flow, uint32_t index)
{
	return flow->nodes.items[index].instruction.kind == INSTRUCTION_BRANCH && flow_leaves_at(flow, index);
}

/* Whether the step leaves a path with no pass that is sure to be missed. */
static bool gives_hope(const uint8_t *hopeful, const struct step *step)
{
	return !step->misses && (step->state > PASS_UNCOUNTED || hopeful[step->to] >> step->state & 1);
}

/*
 * For each instruction, sets a bit for each uncounted state after which a path may yet meet a counter, or
 * never run the line.
 */
static uint8_t *find_hopeful(struct passes *passes)
{
	const struct flow *flow = passes->landmarks->flow;
	uint8_t *hopeful = xalloc(flow->nodes.count, sizeof(uint8_t));
	for (bool grew = true; grew;) {
		grew = false;
		for (uint32_t i = (uint32_t)flow->nodes.count; i-- > 0;) {
			for (enum pass_state state = PASS_OUTSIDE; state <= PASS_UNCOUNTED; state++) {
				if (!(passes->states[i] >> state & 1) || hopeful[i] >> state & 1)
					continue;
				bool has_hope = state == PASS_UNCOUNTED
							? ends_early(passes->landmarks, i)
							: flow_successor(flow, i, 0) == FLOW_NONE ||
								  flow_leaves_at(flow, i);
				flow_for_each_successor(successor, flow, i) {
					struct step step = passes_try_step(passes, i, successor, state);
					has_hope |= may_leave(flow, successor) ||
						    gives_hope(hopeful, &step) ||
						    (step.is_interrupted && (!step.misses || step.counts) &&
						     state != PASS_UNCOUNTED);
				}
				hopeful[i] |= (uint8_t)(has_hope << state);
				grew |= has_hope;
			}
		}
	}
	return hopeful;
}

/* Whether every path over an edge is in one pass that is sure to be missed, or is about to begin one. */
static bool is_always_missed(struct passes *passes, const uint8_t *hopeful, uint32_t from, uint32_t to)
{
	unsigned states = from == FROM_CALLER ? 1U << passes->first_state : passes->states[from];
	for (enum pass_state state = 0; state < PASS_STATE_COUNT; state++) {
		if (!(states >> state & 1))
			continue;
		struct step step = passes_try_step(passes, from, to, state);
		/* gcc's markers stray too often to tell that a pass is about to begin. */
		if (passes->landmarks->uses_markers && !step.misses && step.state != PASS_UNCOUNTED)
			return false;
		if (gives_hope(hopeful, &step) || step.misses > 1 ||
		    (step.misses && step.state == PASS_UNCOUNTED))
			return false;
	}
	return !may_leave(passes->landmarks->flow, to);
}

static bool has_stand_in(const struct passes *passes, uint32_t from, uint32_t to)
{
	vec_for_each(stand_in, &passes->stand_ins) {
		if (stand_in->to == to && (stand_in->from == FROM_ANYWHERE || stand_in->from == from))
			return true;
	}
	return false;
}

/* The edges that control can take, sorted by whether a stand-in may be on them. */
struct edges {
	stand_in_list fit;
	bool *has_unfit; /* for each instruction: another edge leads there */
};

static void edges_deinit(struct edges *edges)
{
	vec_deinit(&edges->fit);
	free(edges->has_unfit);
}

/* Returns false if a stand-in is on an edge that is no longer fit for one. */
static bool sort_edge(struct passes *passes, const uint8_t *hopeful, struct stand_in edge,
		      struct edges *edges)
{
	bool is_fit = is_always_missed(passes, hopeful, edge.from, edge.to);
	bool has_one = has_stand_in(passes, edge.from, edge.to);
	if (is_fit && !has_one)
		vec_push(&edges->fit, edge);
	else
		edges->has_unfit[edge.to] = true;
	return is_fit || !has_one;
}

static bool sort_edges(struct passes *passes, struct edges *edges)
{
	const struct flow *flow = passes->landmarks->flow;
	scoped_free uint8_t *hopeful = find_hopeful(passes);
	edges->has_unfit = flow_new_set(flow);
	bool is_sound = sort_edge(passes, hopeful, (struct stand_in){ FROM_CALLER, flow->entry }, edges);
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		if (!passes->states[i])
			continue;
		flow_for_each_successor(successor, flow, i)
			is_sound &= sort_edge(passes, hopeful, (struct stand_in){ i, successor }, edges);
	}
	return is_sound;
}

/* Lower is better: the earliest instruction within the stretch, or else the latest before it. */
static uint64_t preference(const struct passes *passes, uint32_t index)
{
	uint32_t rank = passes->landmarks->flow->nodes.items[index].rank;
	return passes->states[index] & (1 << PASS_OUTSIDE | 1 << PASS_GUARDED) ? UINT64_MAX - rank : rank;
}

static bool add_earliest(struct passes *passes, const struct edges *edges)
{
	struct stand_in best = { .to = FLOW_NONE };
	vec_for_each(edge, &edges->fit) {
		bool is_whole = !edges->has_unfit[edge->to];
		if ((is_whole ||
		     (edge->from != FROM_CALLER && passes_can_count_edge(passes, edge->from, edge->to))) &&
		    (best.to == FLOW_NONE || preference(passes, edge->to) < preference(passes, best.to)))
			best = (struct stand_in){ is_whole ? FROM_ANYWHERE : edge->from, edge->to };
	}
	if (best.to != FLOW_NONE)
		vec_push(&passes->stand_ins, best);
	return best.to != FLOW_NONE;
}

/*
 * Whether a stand-in can be reached from a counter within one round. A landmark that is out of order then
 * only seems to begin another pass. With several copies, one may rightly follow another.
 */
static bool follows_counter(const struct passes *passes)
{
	const struct landmarks *landmarks = passes->landmarks;
	const struct flow *flow = landmarks->flow;
	scoped_free bool *reached = flow_new_set(flow);
	scoped_vec index_list pending = { 0 };
	vec_for_each(counter, passes->counters)
		vec_push(&pending, counter->index);
	while (pending.count && landmarks->copies->count == 1) {
		uint32_t index = pending.items[--pending.count];
		flow_for_each_successor(successor, flow, index) {
			if (flow_closes_loop(flow, index, successor))
				continue;
			if (has_stand_in(passes, index, successor))
				return true;
			if (!reached[successor])
				vec_push(&pending, successor);
			reached[successor] = true;
		}
	}
	return false;
}

bool stand_ins_find(struct passes *passes)
{
	for (;;) {
		scoped(edges_deinit) struct edges edges = { 0 };
		if (!sort_edges(passes, &edges))
			return false;
		if (!passes->has_miss)
			break;
		if (passes->stand_ins.count == STAND_IN_LIMIT || !add_earliest(passes, &edges))
			return false;
		passes_follow_again(passes);
	}
	const struct stretch *stretch = &passes->landmarks->stretch;
	if (passes->landmarks->uses_markers && (stretch->guard_first || stretch->begins_function)) {
		scoped(edges_deinit) struct edges edges = { 0 };
		passes->is_wary = true;
		passes_follow_again(passes);
		if (!sort_edges(passes, &edges))
			return false;
	}
	return !follows_counter(passes);
}
