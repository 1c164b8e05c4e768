/*
 * The control-flow graph of one out-of-line function, with a node for each instruction, known by its index.
 */
#pragma once

#include "arch/semantics.h"
#include "resolve/dwarf/unit.h"

#define FLOW_NONE UINT32_MAX

struct flow_node {
	struct semantics instruction;
	uint32_t next;	 /* where it falls through to; FLOW_NONE after a call that never returns too */
	uint32_t target; /* where it branches to within the function, or FLOW_NONE */
	/* Of an indirect jump: the part of the graph's `cases` to which it may lead. It has none if it is a
	 * tail call. */
	uint32_t first_case;
	uint32_t case_count;
	/* Its place in reverse postorder, so only an edge that closes a loop leads to no higher one.
	 * FLOW_NONE where the entry does not lead here. */
	uint32_t rank;
	uint32_t instance;	    /* the index in its unit of the innermost one that holds it */
	const struct line_row *row; /* the row that covers it, or NULL */
	bool is_target;		    /* of a direct jump or branch */
	bool is_case;		    /* a jump table leads here */
	bool is_orphan;		    /* nothing leads here but a computed jump or an exception */
};

typedef VEC(uint32_t) index_list;

struct flow {
	VEC(struct flow_node) nodes; /* by address */
	index_list cases;
	uint32_t entry;
	const struct instance *function;
};

/* Returns the function's graph, which is valid until that of another function is asked for. */
const struct flow *function_flow(struct instance *function);
void flow_destroy(struct flow *flow);
/* The first instruction at or above an address; the count if there is none. */
uint32_t flow_from(const struct flow *flow, uint64_t address);
/* The instruction that begins at an address, or FLOW_NONE. */
uint32_t flow_at(const struct flow *flow, uint64_t address);
/* Whether the instruction begins a basic block. */
bool flow_begins_block(const struct flow *flow, uint32_t index);
/* Whether both a jump and the instruction before it, which is no padding, lead to it. */
bool flow_is_join(const struct flow *flow, uint32_t index);

/* The instructions that can run next, numbered from 0; FLOW_NONE past the last. */
uint32_t flow_successor(const struct flow *flow, uint32_t index, uint32_t number);
#define flow_for_each_successor(successor, flow, index)  \
	for (uint32_t successor, successor##_number = 0; \
	     ((successor) = flow_successor(flow, index, successor##_number++)) != FLOW_NONE;)

/* Its kind, but a tail call counts as a call. */
static inline enum instruction_kind flow_effect_of(const struct flow_node *node)
{
	bool is_tail_call = node->instruction.kind == INSTRUCTION_JUMP && node->target == FLOW_NONE;
	return is_tail_call ? INSTRUCTION_CALL : node->instruction.kind;
}

static inline bool flow_closes_loop(const struct flow *flow, uint32_t from, uint32_t to)
{
	return flow->nodes.items[to].rank <= flow->nodes.items[from].rank;
}

/* A set of instructions is an array of flags, which the caller frees. */
bool *flow_new_set(const struct flow *flow);
/* These add to `reached` all that can run from an instruction on, or after it. A path ends at any of
 * `stops`. */
void flow_reach_from(const struct flow *flow, uint32_t start, const bool *stops, bool *reached);
void flow_reach_after(const struct flow *flow, uint32_t start, const bool *stops, bool *reached);
/* Whether the function can return, or make a tail call, there. */
bool flow_leaves_at(const struct flow *flow, uint32_t index);
/* The instructions of the loops through `member` that avoid `stops`; the set is empty if there is none. */
bool *flow_find_loop(const struct flow *flow, uint32_t member, const bool *stops);
