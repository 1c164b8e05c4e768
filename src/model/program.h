/* A program is a sequence of ops (model/op.h). This builds programs, and checks that they are safe to run. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"
#include "model/op_rules.h"

struct program {
	const struct op *ops;
	size_t count;
};

typedef VEC(struct op) op_list;

/* `ops_add(&ops, OP_LOAD, .size = 8, .value = 16)` */
#define ops_add(list, ...) vec_push(list, (struct op){ .code = __VA_ARGS__ })
void ops_append(op_list *list, struct program program);
/* Adds the op `code`, such as OP_ADD or OP_SHIFT_LEFT, with a constant; nothing if that is 0. */
void ops_apply_constant(op_list *ops, enum op_code code, int64_t constant);
/* a -- ; fails with the status if a is 0. */
void ops_fail_unless(op_list *ops, enum value_status status);
/* a -- a; fails with the status unless an OP_COMPARE of a with the constant has one of the outcomes. */
void ops_require(op_list *ops, uint8_t flags, uint32_t outcomes, int64_t constant, enum value_status status);
/* Adds an OP_MATCH and its pattern. */
void ops_add_match(op_list *list, uint8_t flags, const char *pattern, size_t length);
/* Adds a skip or an OP_TRY, whose reach ends where ops_close() is called with the returned number. */
size_t ops_open(op_list *list, enum op_code code);
void ops_close(op_list *list, size_t opened);
/* Adds `right` as in `left && right` or `left || right`: it does not run if the skip `settles` is taken. */
void ops_add_alternative(op_list *left, enum op_code settles, struct program right);
/* Makes a filter give false where it has an OP_FAIL, so that it does not fail others that it is joined to. */
void ops_turn_failures_false(op_list *ops);
struct program ops_finish(const op_list *list, struct arena *arena);
struct program program_of_op(struct arena *arena, struct op op);

/* The ops so far, which are valid until the list changes. */
static inline struct program ops_view(const op_list *ops)
{
	return (struct program){ ops->items, ops->count };
}

/* The OUTCOME_ bits that say the same once the two sides of a comparison are swapped. */
static inline uint32_t outcomes_mirrored(uint32_t outcomes)
{
	return (outcomes & ~(OUTCOME_LESS | OUTCOME_GREATER)) |
	       (outcomes & OUTCOME_LESS ? OUTCOME_GREATER : 0) |
	       (outcomes & OUTCOME_GREATER ? OUTCOME_LESS : 0);
}

/* How many array items the op takes, its data included. */
static inline size_t op_length(const struct op *op)
{
	return op->code == OP_MATCH ? 1 + OP_DATA_LENGTH(op->value) : 1;
}

struct program_facts {
	size_t depth;	    /* the deepest that the stack gets */
	size_t output_size; /* the most that it can write, OP_PUT_CARRIED aside */
	bool can_fail;	    /* outside any OP_TRY */
	bool reads_wild_memory;
};

/*
 * Proves that the program keeps to its stack, its bounds and the limits in op.h, and ends with `results`
 * words. Neither the interpreter nor the code generator checks again.
 */
struct error *program_check(struct program program, size_t results, struct program_facts *facts);
/* The status with which the program always fails, or VALUE_OK. */
enum value_status program_certain_failure(struct program program);
uint64_t program_hash(uint64_t seed, struct program program);
