/*
 * Debug information gives a variable its slot in the frame for the whole of its scope, although until the
 * first store the slot holds whatever an earlier call or variable left there. This walks back from a place
 * over all that can run before it, and gathers the stores to the slot. It stops at code that precedes the
 * declaration, and does not go round a loop that lies outside the variable's scope, since each turn has a new
 * variable.
 *
 * A slot can also be written through a pointer. So the whole variable counts as assigned if its address has
 * been taken, and a call or a store through some pointer has followed.
 */
#include "resolve/dwarf/unassigned.h"

#include "arch/abi.h"
#include "base/glob.h"
#include "base/sort.h"
#include "resolve/dwarf/callees.h"
#include "resolve/dwarf/spots.h"

/* An optimised loop may start its pointer this far outside an array. */
#define ARRAY_MARGIN 64

enum visit {
	VISIT_NONE,
	VISIT_QUIET,   /* nothing between here and the place writes through a pointer */
	VISIT_WRITING, /* something may */
};

struct walk {
	const struct accesses *accesses;
	const struct frame_variable *variable;
	struct extent reach; /* the addresses from which the variable can be written */
	bool is_rearranged;
	uint8_t *visits;
	index_list pending;
	bool has_visited_calls;
	extent_list stores;
};

static void visit(struct walk *walk, uint32_t index, enum visit how)
{
	if (walk->visits[index] >= how)
		return;
	walk->visits[index] = how;
	vec_push(&walk->pending, index);
}

static bool leaves_scope(const struct walk *walk, uint32_t latch)
{
	const struct semantics *instruction = accesses_instruction(walk->accesses, latch);
	/* In optimised code, other instructions may have strayed in from any scope. */
	bool is_telling = !walk->is_rearranged || instruction->kind == INSTRUCTION_BRANCH;
	return is_telling && !dwarf_haspc(walk->variable->scope, instruction->address);
}

/* Only calls and branches tell, since the optimiser seldom moves anything across them. */
static bool precedes_declaration(const struct walk *walk, const struct semantics *instruction)
{
	struct position declaration = walk->variable->declaration;
	if (!declaration.line ||
	    (instruction->kind != INSTRUCTION_CALL && instruction->kind != INSTRUCTION_BRANCH))
		return false;
	struct position own = position_at(walk->accesses->function, instruction->address);
	positions_lift(&own, &declaration);
	return own.line && own.line < declaration.line;
}

/* Whether any call can lead to the instruction, by an exception or a longjmp(). */
static bool follows_any_call(const struct accesses *accesses, uint32_t index)
{
	const struct flow_node *node = &accesses->flow->nodes.items[index];
	if (node->is_orphan || !index || node[-1].instruction.kind != INSTRUCTION_CALL)
		return node->is_orphan;
	const char *name = call_imported_name(accesses->function->unit->debug, &node[-1].instruction);
	return name && (glob_matches("*setjmp", name) || glob_matches("*context", name));
}

static void visit_predecessors(struct walk *walk, uint32_t index, enum visit how)
{
	const struct accesses *accesses = walk->accesses;
	accesses_for_each_predecessor(predecessor, accesses, index)
	{
		if (!accesses_goes_back(accesses, *predecessor, index) || !leaves_scope(walk, *predecessor))
			visit(walk, *predecessor, how);
	}
	if (walk->has_visited_calls || !follows_any_call(accesses, index))
		return;
	walk->has_visited_calls = true;
	for (uint32_t i = 0; i < accesses->flow->nodes.count; i++) {
		if (accesses_instruction(accesses, i)->kind == INSTRUCTION_CALL)
			visit(walk, i, VISIT_WRITING);
	}
}

static bool is_within_reach(const struct walk *walk, uint64_t address)
{
	return address - walk->reach.address < walk->reach.size;
}

/* Whether the instruction makes an address of the variable, or passes one on. */
static bool exposes(const struct walk *walk, uint32_t index)
{
	const struct accesses *accesses = walk->accesses;
	const struct semantics *instruction = accesses_instruction(accesses, index);
	const struct transfer *transfer = &instruction->transfer;
	if (transfer->destination == MACHINE_STACK_POINTER)
		return false;
	for (uint32_t i = 0; i < MACHINE_REGISTER_COUNT; i++) {
		bool is_input = instruction->kind == INSTRUCTION_CALL
					? i != MACHINE_STACK_POINTER && !native_abi.is_preserved(i)
					: transfer->reads >> i & 1;
		if (is_input && is_within_reach(walk, accesses->nodes[index].before.values[i]))
			return true;
	}
	if (transfer->loads || (!transfer->stores && transfer->destination == REGISTER_NONE))
		return false;
	uint64_t address = accesses_operand(accesses, index).address;
	uint64_t array = accesses_array(accesses, index);
	/* An index may come with any constant, so the array could be any in the frame. */
	if (address != array && !addresses_are_related(address, array))
		return is_within_reach(walk, array) ||
		       (walk->variable->has_array && accesses_is_in_frame(accesses, index, array));
	return !transfer->stores && is_within_reach(walk, address);
}

/* Returns false if the variable may have been written through a pointer. */
static bool gather_stores(struct walk *walk, uint32_t start)
{
	const struct accesses *accesses = walk->accesses;
	visit_predecessors(walk, start, VISIT_QUIET);
	while (walk->pending.count) {
		uint32_t index = walk->pending.items[--walk->pending.count];
		const struct semantics *instruction = accesses_instruction(accesses, index);
		enum visit how = instruction->kind == INSTRUCTION_CALL ? VISIT_WRITING : walk->visits[index];
		if (instruction->transfer.stores) {
			struct extent store = accesses_operand(accesses, index);
			if (extents_overlap(store, walk->variable->extent))
				vec_push(&walk->stores, store);
			else if (instruction->kind == INSTRUCTION_STORE ||
				 !accesses_is_in_frame(accesses, index, store.address))
				how = VISIT_WRITING;
			/* After a variable-length array, nobody knows where the stack pointer is. */
			if (instruction->transfer.base == MACHINE_STACK_POINTER &&
			    !accesses_is_in_frame(accesses, start, accesses_array(accesses, index)))
				return false;
		}
		if (precedes_declaration(walk, instruction))
			continue;
		if (how == VISIT_WRITING && exposes(walk, index))
			return false;
		visit_predecessors(walk, index, how);
	}
	return true;
}

static void add_gaps(struct extent whole, extent_list *stores, extent_list *gaps)
{
	vec_for_each(store, stores) {
		int64_t start = (int64_t)(store->address - whole.address);
		*store = (struct extent){ (uint64_t)MAX(start, 0), store->size + (uint64_t)MIN(start, 0) };
	}
	vec_push(stores, (struct extent){ whole.size, 0 });
	vec_sort_by(stores, address, NULL);
	uint64_t covered = 0;
	vec_for_each(store, stores) {
		if (covered < store->address)
			vec_push(gaps, (struct extent){ whole.address + covered, store->address - covered });
		covered = MAX(covered, store->address + store->size);
	}
}

void find_unassigned(const struct accesses *accesses, uint32_t index, const struct frame_variable *variable,
		     extent_list *unassigned)
{
	struct walk walk = { accesses, variable, variable->object, function_is_rearranged(accesses->function),
			     .visits = xalloc(accesses->flow->nodes.count, sizeof(*walk.visits)) };
	if (walk.is_rearranged && variable->has_array)
		walk.reach = (struct extent){ walk.reach.address - ARRAY_MARGIN,
					      walk.reach.size + 2 * ARRAY_MARGIN };
	if (gather_stores(&walk, index))
		add_gaps(variable->extent, &walk.stores, unassigned);
	free(walk.visits);
	vec_deinit(&walk.pending);
	vec_deinit(&walk.stores);
}
