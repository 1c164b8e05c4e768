/*
 * To tell whether a store changes a variable, one must know when two addresses are equal, although they are
 * computed in different registers from values that only the running program knows. This finds out by random
 * interpretation: each unknown value is given a random 64-bit number, and the function's sums are computed on
 * those. Addresses with the same unknown terms then differ by their constant offset, and all others lie
 * far apart. A constant, such as a global's address in the file, stands for itself.
 *
 * Where paths join, each register gets a random weighted mean of its values, which keeps whatever linear
 * relations hold on all the paths. A register that a loop changes gets a new unknown at the loop's head. A
 * load gives what the nearest store before it put at that address, or else an unknown that depends only on
 * the address. That ignores stores through other pointers, so equal addresses are very likely equal, but not
 * certainly.
 */
#include "resolve/dwarf/accesses.h"

#include "arch/abi.h"
#include "eval/linear.h"

/* Each pass finds the changing registers of at least one more level of loops. */
#define PASS_LIMIT 12

/* Seeds, which keep the unknowns of different kinds apart. */
enum unknown {
	UNKNOWN_ARRIVING = 1,
	UNKNOWN_RESULT,
	UNKNOWN_WEIGHT,
	UNKNOWN_LOADED,
	UNKNOWN_THREAD_POINTER,
	UNKNOWN_OBJECT,
};

static uint64_t unknown(enum unknown kind, uint64_t a, uint64_t b)
{
	return hash_number(hash_number(hash_number(0, kind), a), b);
}

static void list_predecessors(struct accesses *accesses)
{
	const struct flow *flow = accesses->flow;
	struct access_node *nodes = accesses->nodes;
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		flow_for_each_successor(successor, flow, i)
			nodes[successor].first_predecessor++;
	}
	for (uint32_t i = 1; i <= flow->nodes.count; i++)
		nodes[i].first_predecessor += nodes[i - 1].first_predecessor;
	accesses->predecessors = xalloc(nodes[flow->nodes.count].first_predecessor + 1, sizeof(uint32_t));
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		flow_for_each_successor(successor, flow, i)
			accesses->predecessors[--nodes[successor].first_predecessor] = i;
	}
}

struct search_step {
	uint32_t index;
	uint32_t successors_tried;
};

static void add_postorder(struct accesses *accesses, uint32_t root, bool *seen)
{
	scoped_vec VEC(struct search_step) path = { 0 };
	seen[root] = true;
	vec_push(&path, (struct search_step){ root, 0 });
	while (path.count) {
		struct search_step *step = vec_last(&path);
		uint32_t successor = flow_successor(accesses->flow, step->index, step->successors_tried++);
		if (successor == FLOW_NONE) {
			vec_push(&accesses->order, step->index);
			path.count--;
		} else if (!seen[successor]) {
			seen[successor] = true;
			vec_push(&path, (struct search_step){ successor, 0 });
		}
	}
}

static void rank_nodes(struct accesses *accesses)
{
	const struct flow *flow = accesses->flow;
	scoped_free bool *seen = flow_new_set(flow);
	add_postorder(accesses, flow->entry, seen);
	for (uint32_t i = 0; i < flow->nodes.count; i++) {
		if (!seen[i])
			add_postorder(accesses, i, seen);
	}
	uint32_t *order = accesses->order.items;
	for (uint32_t i = 0; i < flow->nodes.count; i++)
		accesses->nodes[order[i]].rank = (uint32_t)flow->nodes.count - 1 - i;
	for (uint32_t i = 0; i < flow->nodes.count; i++)
		order[accesses->nodes[i].rank] = i;
}

static uint64_t value_of(const struct registers *registers, uint8_t number)
{
	if (number == REGISTER_THREAD_POINTER)
		return unknown(UNKNOWN_THREAD_POINTER, 0, 0);
	return number == REGISTER_NONE ? 0 : registers->values[number];
}

struct extent accesses_operand(const struct accesses *accesses, uint32_t index)
{
	const struct transfer *transfer = &accesses_instruction(accesses, index)->transfer;
	const struct registers *registers = &accesses->nodes[index].before;
	uint64_t times = transfer->repeats == REGISTER_NONE ? 1 : value_of(registers, transfer->repeats);
	return (struct extent){ value_of(registers, transfer->base) + (uint64_t)transfer->displacement +
					value_of(registers, transfer->index) * transfer->scale,
				MIN(MIN(times, UINT32_MAX) * transfer->size, UINT32_MAX) };
}

uint64_t accesses_array(const struct accesses *accesses, uint32_t index)
{
	const struct transfer *transfer = &accesses_instruction(accesses, index)->transfer;
	const struct registers *registers = &accesses->nodes[index].before;
	uint64_t other = value_of(registers, transfer->index);
	bool is_swapped = transfer->scale == 1 && accesses_is_in_frame(accesses, index, other);
	return (is_swapped ? other : value_of(registers, transfer->base)) + (uint64_t)transfer->displacement;
}

bool accesses_is_in_frame(const struct accesses *accesses, uint32_t index, uint64_t address)
{
	const struct access_node *nodes = accesses->nodes;
	return addresses_are_related(address, nodes[index].before.values[MACHINE_STACK_POINTER]) ||
	       addresses_are_related(address,
				     nodes[accesses->flow->entry].before.values[MACHINE_STACK_POINTER]);
}

static uint64_t stored_value(const struct accesses *accesses, uint32_t index)
{
	const struct transfer *transfer = &accesses_instruction(accesses, index)->transfer;
	return transfer->source != REGISTER_NONE && transfer->size == sizeof(uint64_t)
		       ? accesses->nodes[index].before.values[transfer->source]
		       : unknown(UNKNOWN_RESULT, index, REGISTER_NONE);
}

/* The first word of a thread's block is its own address. */
static uint64_t never_stored_value(uint64_t address)
{
	return address == unknown(UNKNOWN_THREAD_POINTER, 0, 0) ? address
								: unknown(UNKNOWN_LOADED, address, 0);
}

struct pass {
	struct accesses *accesses;
	bool *has_arrived;
	struct map memory;	   /* the latest word that was stored at each address */
	struct registers at_calls; /* what all calls agree on, for the landing pads of exceptions */
	bool has_calls;
	bool is_stable;
};

static struct registers execute(struct pass *pass, uint32_t index)
{
	const struct semantics *instruction = accesses_instruction(pass->accesses, index);
	const struct transfer *transfer = &instruction->transfer;
	struct registers after = pass->accesses->nodes[index].before;
	uint64_t stack_pointer = after.values[MACHINE_STACK_POINTER];
	bool is_call = instruction->kind == INSTRUCTION_CALL;
	for (uint32_t i = 0; i < MACHINE_REGISTER_COUNT; i++) {
		if (is_call ? !native_abi.is_preserved(i) : instruction->writes.registers >> i & 1)
			after.values[i] = unknown(UNKNOWN_RESULT, index, i);
	}
	after.values[MACHINE_PROGRAM_COUNTER] = 0;
	if (is_call || transfer->stack_change)
		after.values[MACHINE_STACK_POINTER] = stack_pointer + (uint64_t)transfer->stack_change;
	if (!transfer->stores && transfer->destination == REGISTER_NONE)
		return after;
	uint64_t address = accesses_operand(pass->accesses, index).address;
	if (transfer->stores)
		map_put(&pass->memory, address,
			stored_value(pass->accesses, index) ?: never_stored_value(address));
	else if (transfer->loads)
		after.values[transfer->destination] =
			map_get(&pass->memory, address) ?: never_stored_value(address);
	else
		after.values[transfer->destination] = address;
	return after;
}

static void arrive(struct pass *pass, uint32_t from, uint32_t to, const struct registers *arriving)
{
	struct access_node *node = &pass->accesses->nodes[to];
	if (!pass->has_arrived[to]) {
		pass->has_arrived[to] = true;
		node->before = *arriving;
		return;
	}
	for (uint32_t i = 0; i < MACHINE_REGISTER_COUNT; i++) {
		uint64_t *value = &node->before.values[i];
		/* All true paths agree on the depth of the stack. One through a call that never returns may
		 * not. */
		if (*value == arriving->values[i] ||
		    (i == MACHINE_STACK_POINTER && addresses_are_related(*value, arriving->values[i])))
			continue;
		if (!accesses_goes_back(pass->accesses, from, to)) {
			*value += (unknown(UNKNOWN_WEIGHT, from, to) | 1) * (arriving->values[i] - *value);
		} else if (!(node->varying >> i & 1)) {
			node->varying |= UINT64_C(1) << i;
			pass->is_stable = false;
		}
	}
}

static void note_call(struct pass *pass, const struct registers *after)
{
	for (uint32_t i = 0; i < MACHINE_REGISTER_COUNT; i++) {
		uint64_t *agreed = &pass->at_calls.values[i];
		/* An exception takes the arguments that were pushed off the stack. */
		if (!pass->has_calls ||
		    (i == MACHINE_STACK_POINTER && after->values[i] - *agreed < UINT32_MAX))
			*agreed = after->values[i];
		else if (i != MACHINE_STACK_POINTER && *agreed != after->values[i])
			*agreed = unknown(UNKNOWN_ARRIVING, FLOW_NONE, i);
	}
	pass->has_calls = true;
}

/* Landing pads rank before the calls that lead to them, and so start from the calls of the pass before. */
static void run_pass(struct pass *pass, const struct registers *at_landing)
{
	struct accesses *accesses = pass->accesses;
	const struct flow *flow = accesses->flow;
	vec_for_each(index, &accesses->order) {
		struct access_node *node = &accesses->nodes[*index];
		if (flow->nodes.items[*index].is_orphan && !pass->has_arrived[*index]) {
			pass->is_stable &= at_landing != NULL;
			pass->has_arrived[*index] = at_landing;
			node->before = at_landing ? *at_landing : node->before;
		}
		if (!pass->has_arrived[*index] && *index != flow->entry)
			continue;
		for (uint64_t fresh = pass->has_arrived[*index] ? node->varying : UINT64_MAX, i = 0;
		     fresh && i < MACHINE_PROGRAM_COUNTER; fresh >>= 1, i++) {
			if (fresh & 1)
				node->before.values[i] = unknown(UNKNOWN_ARRIVING, *index, i);
		}
		pass->has_arrived[*index] = true;
		struct registers after = execute(pass, *index);
		if (accesses_instruction(accesses, *index)->kind == INSTRUCTION_CALL)
			note_call(pass, &after);
		flow_for_each_successor(successor, flow, *index)
			arrive(pass, *index, successor, &after);
	}
}

static void interpret(struct accesses *accesses)
{
	struct registers at_landing = { 0 };
	bool is_stable = false;
	for (int number = 0; !is_stable && number < PASS_LIMIT; number++) {
		struct pass pass = { accesses, flow_new_set(accesses->flow), .is_stable = true };
		run_pass(&pass, number ? &at_landing : NULL);
		is_stable = pass.is_stable;
		at_landing = pass.at_calls;
		free(pass.has_arrived);
		map_deinit(&pass.memory);
	}
}

const struct accesses *function_accesses(struct instance *function)
{
	struct debug_info *debug = function->unit->debug;
	const struct flow *flow = function_flow(function);
	if (flow->entry == FLOW_NONE)
		return NULL;
	struct accesses *accesses = debug->latest_accesses;
	if (accesses && accesses->function == function) {
		accesses->flow = flow;
		return accesses;
	}
	accesses_destroy(accesses);
	accesses = debug->latest_accesses = xalloc(1, sizeof(*accesses));
	*accesses = (struct accesses){ function, flow,
				       .nodes = xalloc(flow->nodes.count + 1, sizeof(*accesses->nodes)) };
	list_predecessors(accesses);
	rank_nodes(accesses);
	interpret(accesses);
	return accesses;
}

void accesses_destroy(struct accesses *accesses)
{
	if (!accesses)
		return;
	free(accesses->nodes);
	free(accesses->predecessors);
	vec_deinit(&accesses->order);
	free(accesses);
}

static uint64_t load_before(const struct accesses *accesses, uint32_t index, uint64_t address)
{
	for (uint32_t rank = accesses->nodes[index].rank; rank-- > 0;) {
		uint32_t earlier = accesses->order.items[rank];
		if (accesses_instruction(accesses, earlier)->transfer.stores &&
		    accesses_operand(accesses, earlier).address == address)
			return stored_value(accesses, earlier) ?: never_stored_value(address);
	}
	return never_stored_value(address);
}

static bool push_source(const struct registers *registers, const struct op *op, const uint64_t *stack,
			size_t depth, uint64_t *value)
{
	if (op->code == OP_CONSTANT || op->code == OP_ADDRESS)
		*value = (uint64_t)op->value + (op->index ? unknown(UNKNOWN_OBJECT, op->index, 0) : 0);
	else if (op->code == OP_REGISTER && op->index < MACHINE_REGISTER_COUNT)
		*value = registers->values[op->index];
	else if (op->code == OP_CONTEXT && op->index == CONTEXT_THREAD_POINTER)
		*value = value_of(registers, REGISTER_THREAD_POINTER);
	else if (op->code == OP_PICK && op->index < depth)
		*value = stack[depth - 1 - op->index];
	else
		return false;
	return true;
}

static uint64_t apply(enum op_code code, uint64_t a, uint64_t b)
{
	return op_is_linear(code) ? op_linear_result(code, a, b) : hash_number(hash_number(code, a), b);
}

bool accesses_evaluate(const struct accesses *accesses, uint32_t index, struct program program,
		       uint64_t *value)
{
	uint64_t stack[OP_STACK_DEPTH];
	size_t depth = 0;
	for (size_t i = 0; i < program.count; i++) {
		const struct op *op = &program.ops[i];
		bool guards = (op->code == OP_SKIP_IF_ZERO || op->code == OP_SKIP_IF_NONZERO) &&
			      op->value == 1 && i + 1 < program.count && op[1].code == OP_FAIL;
		if (depth < OP_STACK_DEPTH &&
		    push_source(&accesses->nodes[index].before, op, stack, depth, &stack[depth])) {
			depth++;
		} else if (op->code == OP_LOAD && depth) {
			stack[depth - 1] =
				load_before(accesses, index, stack[depth - 1] + (uint64_t)op->value);
		} else if (op->code >= OP_ADD && op->code <= OP_COMPARE && depth > 1) {
			depth--;
			stack[depth - 1] = apply(op->code, stack[depth - 1], stack[depth]);
		} else if (guards && depth) {
			depth--;
			i++;
		} else {
			return false;
		}
	}
	*value = depth ? stack[depth - 1] : 0;
	return depth;
}
