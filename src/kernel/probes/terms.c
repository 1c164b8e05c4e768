#include "kernel/probes/terms.h"

#include "expr/location.h"

struct stack {
	bool is_reached;
	size_t depth;
	struct term *items[OP_STACK_DEPTH];
	/* Of a path that skips ahead: what a conditional skip tested, and which skip that was. */
	struct term *condition;
	enum op_code skip;
	const struct stack *earlier; /* the path that skipped to the same place before this one */
};

struct walk {
	struct arena *arena;
	struct stack stack;
	struct stack **arrivals; /* for each op, and the end: the last path that skips to it */
	size_t try_end;
};

static struct term *make(struct walk *walk, struct term term)
{
	return arena_copy(walk->arena, &term, 1, sizeof(term));
}

const struct term *term_base(const struct term *term, int64_t *offset)
{
	for (; term->kind == TERM_SUM; term = term->left)
		*offset = offset_sum(*offset, term->number);
	return term;
}

bool term_is_indexed(const struct term *address)
{
	return term_base(address, &(int64_t){ 0 })->kind == TERM_INDEXED;
}

const struct term *term_origin(const struct term *address)
{
	while (term_is_indexed(address))
		address = term_base(address, &(int64_t){ 0 })->left;
	return address;
}

/* This is a guess. A wrong one costs the value, but cannot falsify it: see lower_window(). */
static bool may_be_pointer(const struct term *term)
{
	const struct term *base = term_base(term_origin(term), &(int64_t){ 0 });
	return base->kind == TERM_REGISTER || base->kind == TERM_ADDRESS || base->kind == TERM_KEPT ||
	       (base->kind == TERM_LOAD && base->size == sizeof(uint64_t));
}

static void need(struct term *term)
{
	int64_t offset = 0;
	((struct term *)term_base(term, &offset))->is_needed = true;
}

static void follow(struct term *term)
{
	int64_t offset = 0;
	((struct term *)term_base(term, &offset))->is_followed = true;
}

/* Joins a path that arrives by a skip with the one in `stack`. */
static void merge(struct walk *walk, struct stack *stack, const struct stack *skipping)
{
	if (!stack->is_reached) {
		*stack = *skipping;
		return;
	}
	for (size_t i = 0; i < stack->depth; i++) {
		struct term *early = skipping->items[i];
		struct term *late = stack->items[i];
		if (early == late)
			continue;
		need(early);
		need(late);
		enum term_kind kind = early != skipping->condition	  ? TERM_COMPUTED
				      : skipping->skip == OP_SKIP_IF_ZERO ? TERM_AND
									  : TERM_OR;
		stack->items[i] = make(walk, (struct term){ kind, .left = early, .right = late });
	}
	stack->condition = NULL;
}

static void skip_to(struct walk *walk, size_t target, enum op_code skip, struct term *condition)
{
	struct stack skipping = walk->stack;
	skipping.condition = condition;
	skipping.skip = skip;
	skipping.earlier = walk->arrivals[target];
	walk->arrivals[target] = arena_copy(walk->arena, &skipping, 1, sizeof(skipping));
}

static struct term *extended(struct walk *walk, const struct op *op, struct term *value)
{
	if (op->size == 64)
		return value;
	struct term bits = { TERM_BITS, value, .size = op->size, .flags = op->flags };
	if (value->kind == TERM_BITS && op->size <= value->size) {
		bits.left = value->left;
		bits.number = value->number;
	}
	need(value);
	return make(walk, bits);
}

static struct term *combined(struct walk *walk, const struct op *op, struct term *a, struct term *b)
{
	if (op->code == OP_ADD && a->kind == TERM_CONSTANT && b->kind != TERM_CONSTANT)
		return combined(walk, op, b, a);
	if (b->kind == TERM_CONSTANT && (op->code == OP_ADD || op->code == OP_SUBTRACT)) {
		uint64_t added = op->code == OP_ADD ? (uint64_t)b->number : -(uint64_t)b->number;
		return make(walk, (struct term){ TERM_SUM, a, .number = (int64_t)added });
	}
	need(a);
	need(b);
	/* The compiler pushes an index before its array. */
	if (op->code == OP_ADD && (may_be_pointer(a) || may_be_pointer(b)))
		return may_be_pointer(b) ? make(walk, (struct term){ TERM_INDEXED, .left = b, .right = a })
					 : make(walk, (struct term){ TERM_INDEXED, .left = a, .right = b });
	if (op->code == OP_SHIFT_RIGHT && b->kind == TERM_CONSTANT && (uint64_t)b->number < 64)
		return make(walk, (struct term){ TERM_BITS, a, .number = b->number,
						 .size = 64 - (uint32_t)b->number, .flags = op->flags });
	enum term_kind kind = op->code == OP_COMPARE ? TERM_COMPARE
			      : op->code == OP_AND   ? TERM_AND_BITS
						     : TERM_COMPUTED;
	return make(walk, (struct term){ kind, a, b, .index = op->index, .flags = op->flags });
}

static struct term *source(struct walk *walk, const struct op *op)
{
	static const enum term_kind kinds[OP_CODE_COUNT] = {
		[OP_CONSTANT] = TERM_CONSTANT, [OP_ADDRESS] = TERM_ADDRESS, [OP_REGISTER] = TERM_REGISTER,
		[OP_CONTEXT] = TERM_CONTEXT,   [OP_KEPT] = TERM_KEPT,
	};
	return make(walk, (struct term){ kinds[op->code], .number = op->value, .index = op->index });
}

/* Returns the term that the op pushes, or NULL if it pushes nothing. */
static struct term *result_of(struct walk *walk, const struct op *op, struct term *const *operands)
{
	struct term *a = operands[0];
	switch (op->code) {
	case OP_CONSTANT ... OP_KEPT:
		return source(walk, op);
	case OP_LOAD:
		follow(a);
		return make(walk, (struct term){ TERM_LOAD, a, .number = op->value, .size = op->size,
						 .flags = op->flags });
	case OP_EXTEND:
		return extended(walk, op, a);
	case OP_ADD ... OP_FLOAT_COMPARE:
	case OP_FLOAT_FROM_EXTENDED:
		return combined(walk, op, a, operands[1]);
	case OP_NEGATE ... OP_IS_ZERO:
	case OP_FLOAT_FROM_INTEGER:
	case OP_FLOAT_FROM_SINGLE:
		need(a);
		if (op->code == OP_NEGATE && a->kind == TERM_CONSTANT)
			return make(walk, (struct term){ TERM_CONSTANT,
							 .number = (int64_t) - (uint64_t)a->number });
		return make(walk, (struct term){ op->code == OP_IS_ZERO ? TERM_IS_ZERO : TERM_COMPUTED,
						 .left = a });
	case OP_TEXT_COMPARE:
		follow(operands[2]);
		need(operands[3]);
		/* fall through */
	case OP_MATCH:
	case OP_PUT_TEXT:
	case OP_TEXT_LENGTH:
		follow(a);
		need(operands[1]);
		return make(walk, (struct term){ op->code == OP_MATCH ? TERM_MATCH : TERM_COMPUTED, a,
						 operands[1], .flags = op->flags, .op = op });
	case OP_PUT_ELEMENTS:
		need(a);
		follow(operands[1]);
		return NULL;
	case OP_PUT_MEMORY:
		follow(a);
		return NULL;
	case OP_DROP:
		/* A load whose only use is to fail. */
		a->is_needed |= a->kind == TERM_LOAD && !a->is_followed;
		return NULL;
	default:
		if (a)
			need(a);
		return NULL;
	}
}

static void run_op(struct walk *walk, const struct op *op, size_t next, struct op_terms *state)
{
	struct stack *stack = &walk->stack;
	size_t popped;
	size_t pushed;
	op_stack_effect(op, &popped, &pushed);
	stack->depth -= popped;
	struct term **top = &stack->items[stack->depth];
	for (size_t i = 0; i < popped; i++)
		state->operands[i] = top[i];
	stack->depth += pushed;
	if (op->code == OP_PICK) {
		*top = *(top - 1 - op->index);
	} else if (op->code == OP_SWAP || op->code == OP_ROTATE) {
		for (size_t i = 0; i < popped; i++)
			top[(i + 1) % popped] = state->operands[i];
	} else {
		state->result = result_of(walk, op, state->operands);
		if (pushed)
			*top = state->result;
	}
	if (op->code == OP_TRY)
		walk->try_end = MAX(walk->try_end, next + (size_t)op->value);
	if (op->code == OP_TRY || (op->code >= OP_SKIP && op->code <= OP_SKIP_IF_NONZERO))
		skip_to(walk, next + (size_t)op->value, op->code, state->operands[0]);
	stack->is_reached = op->code != OP_FAIL && op->code != OP_SKIP;
}

struct terms terms_of(struct program program, struct arena *arena)
{
	struct walk walk = { arena, .stack.is_reached = true,
			     .arrivals = arena_alloc(arena, program.count + 1, sizeof(struct stack *)) };
	struct terms terms = { .ops = arena_alloc(arena, program.count, sizeof(*terms.ops)) };
	for (size_t i = 0;; i += op_length(&program.ops[i])) {
		/* The latest skip is that of the innermost && or ||. */
		for (const struct stack *path = walk.arrivals[i]; path; path = path->earlier)
			merge(&walk, &walk.stack, path);
		if (i == program.count)
			break;
		terms.ops[i] = (struct op_terms){ walk.stack.is_reached, i < walk.try_end,
						  .depth = walk.stack.depth };
		if (walk.stack.is_reached)
			run_op(&walk, &program.ops[i], i + op_length(&program.ops[i]), &terms.ops[i]);
	}
	if (walk.stack.is_reached && walk.stack.depth) {
		terms.result = walk.stack.items[walk.stack.depth - 1];
		need(terms.result);
	}
	return terms;
}
