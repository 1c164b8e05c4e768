/*
 * What a function's registers hold before each instruction, and so which memory each one loads or stores.
 * Addresses are symbolic: only their differences mean anything, and only when those are small.
 */
#pragma once

#include "machine/machine.h"
#include "model/program.h"
#include "resolve/dwarf/flow.h"

struct registers {
	uint64_t values[MACHINE_REGISTER_COUNT];
};

/* A stretch of memory. */
struct extent {
	uint64_t address;
	uint64_t size;
};

struct access_node {
	struct registers before;
	uint32_t rank;		    /* its place in `order` */
	uint32_t first_predecessor; /* in `predecessors`; they end where those of the next node begin */
	uint64_t varying;	    /* at the head of a loop, a bit for each register that the loop changes */
};

struct accesses {
	struct instance *function;
	const struct flow *flow;
	struct access_node *nodes; /* by the graph's indexes, and one more */
	/* Reverse postorder: an edge leads to a later instruction, unless it leads back to a loop's head. */
	index_list order;
	uint32_t *predecessors;
};

/* The result is valid as long as the function's graph is. Returns NULL if the function has no entry. */
const struct accesses *function_accesses(struct instance *function);
void accesses_destroy(struct accesses *accesses);

static inline const struct semantics *accesses_instruction(const struct accesses *accesses, uint32_t index)
{
	return &accesses->flow->nodes.items[index].instruction;
}

static inline bool accesses_goes_back(const struct accesses *accesses, uint32_t from, uint32_t to)
{
	return accesses->nodes[to].rank <= accesses->nodes[from].rank;
}

/* `predecessor` points at the index of each instruction that can run just before. */
#define accesses_for_each_predecessor(predecessor, accesses, index)                                       \
	for (const uint32_t *predecessor =                                                                \
		     (accesses)->predecessors + (accesses)->nodes[index].first_predecessor;               \
	     (predecessor) < (accesses)->predecessors + (accesses)->nodes[(index) + 1].first_predecessor; \
	     (predecessor)++)

/* The memory that an instruction loads or stores, or the sum that it computes. A size that only the running
 * program knows is UINT32_MAX. */
struct extent accesses_operand(const struct accesses *accesses, uint32_t index);
/* The same address without its index, which is that of the array if the operand is an element of one. */
uint64_t accesses_array(const struct accesses *accesses, uint32_t index);
/* Gives what a program would leave if it ran before the instruction. False if it does more than find an
 * address. */
bool accesses_evaluate(const struct accesses *accesses, uint32_t index, struct program program,
		       uint64_t *value);
/* Whether an address, as it is before the instruction, lies in the function's frame or its arguments. */
bool accesses_is_in_frame(const struct accesses *accesses, uint32_t index, uint64_t address);

/* Whether two symbolic addresses have the same unknown terms, and so differ by a constant. */
static inline bool addresses_are_related(uint64_t a, uint64_t b)
{
	return a - b + UINT32_MAX < 2 * (uint64_t)UINT32_MAX;
}

static inline bool extents_overlap(struct extent a, struct extent b)
{
	return b.address - a.address < a.size || a.address - b.address < b.size;
}
