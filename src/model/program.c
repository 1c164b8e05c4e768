#include "model/program.h"

#include <string.h>

#include "base/map.h"

void ops_append(op_list *list, struct program program)
{
	for (size_t i = 0; i < program.count; i++)
		vec_push(list, program.ops[i]);
}

void ops_add_match(op_list *list, uint8_t flags, const char *pattern, size_t length)
{
	ops_add(list, OP_MATCH, .flags = flags, .value = (int64_t)length);
	for (size_t at = 0; at < length; at += sizeof(struct op)) {
		struct op data = { 0 };
		memcpy(&data, pattern + at, MIN(sizeof(data), length - at));
		vec_push(list, data);
	}
}

size_t ops_open(op_list *list, enum op_code code)
{
	ops_add(list, code);
	return list->count - 1;
}

void ops_close(op_list *list, size_t opened)
{
	list->items[opened].value = (int64_t)(list->count - opened - 1);
}

void ops_add_alternative(op_list *left, enum op_code settles, struct program right)
{
	ops_add(left, OP_PICK);
	size_t skip = ops_open(left, settles);
	ops_add(left, OP_DROP);
	ops_append(left, right);
	ops_close(left, skip);
}

struct program ops_finish(const op_list *list, struct arena *arena)
{
	return (struct program){ arena_copy_vec(arena, list), list->count };
}

struct program program_of_op(struct arena *arena, struct op op)
{
	return (struct program){ arena_copy(arena, &op, 1, sizeof(op)), 1 };
}

void ops_apply_constant(op_list *ops, enum op_code code, int64_t constant)
{
	if (constant) {
		ops_add(ops, OP_CONSTANT, .value = constant);
		ops_add(ops, code);
	}
}

void ops_require(op_list *ops, uint8_t flags, uint32_t outcomes, int64_t constant, enum value_status status)
{
	ops_add(ops, OP_PICK);
	ops_add(ops, OP_CONSTANT, .value = constant);
	ops_add(ops, OP_COMPARE, flags, .index = outcomes);
	ops_fail_unless(ops, status);
}

void ops_fail_unless(op_list *ops, enum value_status status)
{
	ops_add(ops, OP_SKIP_IF_NONZERO, .value = 1);
	ops_add(ops, OP_FAIL, .index = status);
}

enum value_status program_certain_failure(struct program program)
{
	for (const struct op *op = program.ops; op && op < program.ops + program.count; op += op_length(op)) {
		if (op->code == OP_FAIL)
			return op->index;
		if (op->code == OP_TRY || (op->code >= OP_SKIP && op->code <= OP_SKIP_IF_NONZERO))
			break;
	}
	return VALUE_OK;
}

uint64_t program_hash(uint64_t seed, struct program program)
{
	return hash_bytes(seed, program.ops, program.count * sizeof(struct op));
}

static bool reads_wild_memory(const struct op *op)
{
	return op_reads_memory(op) && !(op->flags & OP_TRUSTED);
}

static bool can_fail(const struct op *op)
{
	return reads_wild_memory(op) || op->code == OP_FAIL || op->code == OP_KEPT || op->code == OP_DIVIDE ||
	       op->code == OP_REMAINDER || op->code == OP_PUT_ELEMENTS || op->code == OP_MARK_CUT ||
	       op->code == OP_CALLER_MATCHES ||
	       (op->code == OP_CONTEXT && op->index > CONTEXT_CPU && op->index != CONTEXT_SITE);
}

/* What is known on arrival at an op. */
struct arrival {
	bool reached;
	size_t depth;
	size_t written;
};

static bool arrive(struct arrival *at, size_t depth, size_t written)
{
	bool agrees = !at->reached || at->depth == depth;
	*at = (struct arrival){ true, depth, MAX(at->written, written) };
	return agrees;
}

/* The ops of an OP_TRY, or the whole program. */
struct region {
	size_t end;
	size_t floor;
};

/* Whether a skip from `from` lands on an op of the same region, and not inside an inner one or a pattern. */
static bool lands_well(struct program program, size_t from, size_t to)
{
	while (from < to) {
		const struct op *op = &program.ops[from];
		if (!op_operands_fit(op))
			return false;
		from += op->code == OP_TRY ? 1 + (size_t)op->value : op_length(op);
	}
	return from == to;
}

static struct error *malformed(size_t index)
{
	return error_new(ERROR_UNSUPPORTED, "op %zu of the plan is malformed; this is a bug in Sonde", index);
}

static struct error *too_deep(void)
{
	return error_new(ERROR_UNSUPPORTED, "the expression is nested too deeply; split it or simplify it");
}

struct error *program_check(struct program program, size_t results, struct program_facts *facts)
{
	scoped_free struct arrival *arrivals = xalloc(program.count + 1, sizeof(*arrivals));
	struct region regions[OP_TRY_DEPTH + 1] = { { program.count, 0 } };
	struct region *region = regions;
	*facts = (struct program_facts){ 0 };
	arrivals[0].reached = true;
	for (size_t at = 0, next; at < program.count; at = next) {
		const struct op *op = &program.ops[at];
		while (at == region->end)
			region--;
		if (!op_operands_fit(op) || op_length(op) > region->end - at)
			return malformed(at);
		next = at + op_length(op);
		if (!arrivals[at].reached)
			continue;

		size_t popped;
		size_t pushed;
		size_t depth = arrivals[at].depth;
		op_stack_effect(op, &popped, &pushed);
		if (depth < region->floor + popped || (op->code == OP_PICK && op->index >= depth))
			return malformed(at);
		depth = depth - popped + pushed;
		size_t written = arrivals[at].written + op_output_size(op);
		facts->depth = MAX(facts->depth, depth);
		facts->output_size = MAX(facts->output_size, written);
		facts->reads_wild_memory |= reads_wild_memory(op) || op_walks_wild_memory(op);
		facts->can_fail |= region == regions && can_fail(op);

		if (op->code == OP_TRY || (op->code >= OP_SKIP && op->code <= OP_SKIP_IF_NONZERO)) {
			size_t target = next + (size_t)op->value;
			if (target > region->end || !lands_well(program, next, target) ||
			    !arrive(&arrivals[target], depth, written))
				return malformed(at);
		}
		if (op->code == OP_TRY) {
			if (region == &regions[OP_TRY_DEPTH])
				return too_deep();
			*++region = (struct region){ next + (size_t)op->value, depth };
		}
		if (op->code != OP_FAIL && op->code != OP_SKIP && !arrive(&arrivals[next], depth, written))
			return malformed(at);
	}
	if (arrivals[program.count].reached && arrivals[program.count].depth != results)
		return malformed(program.count);
	if (facts->depth > OP_STACK_DEPTH)
		return too_deep();
	if (facts->output_size > EVENT_SIZE_LIMIT)
		return error_new(
			ERROR_USAGE,
			"an event could take %zu bytes, and the limit is %d; fetch fewer or smaller values",
			facts->output_size, EVENT_SIZE_LIMIT);
	return NULL;
}

/* Each OP_FAIL becomes a skip into a run of drops, at the place from which they empty the stack. */
void ops_turn_failures_false(op_list *ops)
{
	size_t end = ops->count;
	size_t depth = 0;
	bool can_fail = false;
	for (size_t i = 0; i < end; i += op_length(&ops->items[i])) {
		size_t popped = 0;
		size_t pushed = 0;
		if (ops->items[i].code == OP_FAIL) {
			ops->items[i] =
				(struct op){ OP_SKIP, .value = (int64_t)(end - i + OP_STACK_DEPTH - depth) };
			can_fail = true;
		} else {
			op_stack_effect(&ops->items[i], &popped, &pushed);
		}
		depth += pushed - popped;
	}
	if (!can_fail)
		return;
	size_t past = ops_open(ops, OP_SKIP);
	for (int i = 0; i < OP_STACK_DEPTH; i++)
		ops_add(ops, OP_DROP);
	ops_add(ops, OP_CONSTANT, .value = 0);
	ops_close(ops, past);
}
