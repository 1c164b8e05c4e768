/*
 * Compares integers. Each is a 64-bit word by then, but words alone do not say which number is larger: that
 * depends on their signs, and for a register of unknown type also on its width (model/width.h). A comparison
 * whose sides cannot have been meant together is refused, and one that rests on a guess gets a remark.
 */
#include "expr/operand.h"

static bool is_literal(const struct operand *operand)
{
	return operand->expression->kind == EXPRESSION_INTEGER;
}

static bool is_negative_literal(const struct operand *operand)
{
	return is_literal(operand) && operand->expression->number < 0 && operand->sign != SIGN_UNSIGNED;
}

static enum width_guess guess_of(const struct operand *operand)
{
	return operand->type ? operand->type->guess : WIDTH_KNOWN;
}

void operand_add_narrowing(struct operand *operand)
{
	enum width_guess guess = guess_of(operand);
	if (guess == WIDTH_MAYBE_INT) {
		ops_add(&operand->ops, OP_PICK);
		ops_apply_constant(&operand->ops, OP_SHIFT_RIGHT, 32);
		ops_add(&operand->ops, OP_SKIP_IF_NONZERO, .value = 1);
	}
	if (guess == WIDTH_LIKELY_BYTE)
		ops_add(&operand->ops, OP_EXTEND, .size = 8);
	else if (guess)
		ops_add(&operand->ops, OP_EXTEND, OP_SIGNED, .size = 32);
}

static void remark_on_guess(struct compiler *compiler, const struct operand *operand, const char *choice)
{
	compiler->remark = arena_format(compiler->arena,
					"the type of '%.*s' is not known, so the filter %s; to choose, write "
					"%.*s:s32, :u32, :s64 or :u8",
					SPELLED(operand->expression), choice, SPELLED(operand->expression));
}

void operand_narrow(struct compiler *compiler, struct operand *operand)
{
	static const char *const choices[] = {
		[WIDTH_MAYBE_INT] = "takes it as an int where it fits in 32 bits",
		[WIDTH_LIKELY_INT] = "takes it as an int, as the function's code suggests",
		[WIDTH_LIKELY_BYTE] = "takes it as one byte, as the function's code suggests",
	};
	if (guess_of(operand))
		remark_on_guess(compiler, operand, choices[guess_of(operand)]);
	operand_add_narrowing(operand);
}

void operand_narrow_truth(struct operand *operand)
{
	if (guess_of(operand) != WIDTH_MAYBE_INT)
		operand_add_narrowing(operand);
}

/* Chooses the width at which an untyped value is compared. `outcomes` have it on the left. */
static void choose_width(struct compiler *compiler, struct operand *value, uint32_t outcomes,
			 const struct operand *other)
{
	enum width_guess guess = guess_of(value);
	uint64_t number = (uint64_t)other->expression->number;
	bool is_order = !(outcomes & OUTCOME_LESS) != !(outcomes & OUTCOME_GREATER);
	/* Beside a number that the narrower type does not have, the user means all the bits. */
	if (!guess || (is_literal(other) && width_narrowed(MAX(guess, WIDTH_LIKELY_INT), number) != number) ||
	    (guess == WIDTH_MAYBE_INT && other->sign == SIGN_UNSIGNED))
		return;
	if (!is_order) {
		bool is_narrow =
			other->type ? other->type->size < 8 || guess_of(other) : is_negative_literal(other);
		if (guess != WIDTH_MAYBE_INT || is_narrow)
			operand_add_narrowing(value);
	} else if (guess != WIDTH_MAYBE_INT) {
		operand_narrow(compiler, value);
	} else {
		/* The int is never the larger of the two numbers. */
		remark_on_guess(compiler, value, "accepts it if it would as an int, or as 64 bits");
		if (outcomes & OUTCOME_LESS)
			operand_add_narrowing(value);
	}
}

/* As in C, `uid == -1` means all ones: the literal is cut to the size of the unsigned value beside it. */
static void fit_literal(struct operand *literal, const struct operand *value)
{
	if (!is_negative_literal(literal) || value->sign != SIGN_UNSIGNED || !value->type ||
	    value->type->size >= 8)
		return;
	int64_t count = (int64_t)1 << 8 * value->type->size;
	if (literal->expression->number >= -count / 2)
		literal->ops.items[0].value += count;
}

/* `outcomes` have `value` on the left. */
static struct error *check_order(const struct expression *comparison, const struct operand *value,
				 uint32_t outcomes, const struct operand *bound)
{
	if (!is_literal(bound) || is_literal(value))
		return NULL;
	bool is_zero = !bound->expression->number;
	const char *cast = !value->type || value->type->size > 4 ? "64"
			   : value->type->size > 2		 ? "32"
			   : value->type->size > 1		 ? "16"
								 : "8";
	if (value->sign == SIGN_UNSIGNED &&
	    (is_negative_literal(bound) || (is_zero && outcomes == OUTCOME_LESS)))
		return error_new(ERROR_USAGE,
				 "'%.*s' cannot tell values apart, as '%.*s' is unsigned and never negative; "
				 "the type :s%s after a value makes it signed, and '== -1' matches all ones",
				 SPELLED(comparison), SPELLED(value->expression), cast);
	if (value->sign == SIGN_SIGNED && bound->sign == SIGN_UNSIGNED)
		return error_new(ERROR_USAGE,
				 "'%.*s' cannot tell values apart, as '%.*s' is signed and never that large; "
				 "the type :u64 after a value makes it unsigned",
				 SPELLED(comparison), SPELLED(value->expression));
	return NULL;
}

static bool may_use_top_bit(const struct operand *operand)
{
	return operand->sign == SIGN_UNSIGNED && (!operand->type || operand->type->size == 8);
}

/* A negative number is less than any unsigned one; otherwise the two compare as unsigned. */
static struct error *order_mixed(struct compiler *compiler, struct operand *left, uint32_t outcomes,
				 struct operand *right)
{
	bool is_left_signed = left->sign == SIGN_SIGNED;
	op_list *ops = &left->ops;
	TRY(operands_join(compiler, left, right, (struct op){ OP_PICK, .index = is_left_signed }));
	ops_add(ops, OP_CONSTANT);
	bool holds_if_negative = outcomes & (is_left_signed ? OUTCOME_LESS : OUTCOME_GREATER);
	ops_add(ops, OP_COMPARE, OP_SIGNED,
		.index = holds_if_negative ? OUTCOME_LESS : OUTCOME_EQUAL | OUTCOME_GREATER);
	ops_add(ops, OP_ROTATE);
	ops_add(ops, OP_COMPARE, .index = outcomes);
	ops_add(ops, holds_if_negative ? OP_OR : OP_AND);
	return NULL;
}

struct error *operands_compare_integers(struct compiler *compiler, const struct expression *comparison,
					struct operand *left, struct operand *right)
{
	uint32_t outcomes = (uint32_t)comparison->number & ~OUTCOME_UNORDERED;
	uint32_t mirrored = outcomes_mirrored(outcomes);
	struct op op = { OP_COMPARE, OP_SIGNED, .index = outcomes };
	choose_width(compiler, left, outcomes, right);
	choose_width(compiler, right, mirrored, left);
	if (outcomes == mirrored) {
		fit_literal(left, right);
		fit_literal(right, left);
		return operands_join(compiler, left, right, op);
	}
	TRY(check_order(comparison, left, outcomes, right));
	TRY(check_order(comparison, right, mirrored, left));
	if (may_use_top_bit(left) || may_use_top_bit(right)) {
		if (left->sign == SIGN_SIGNED || right->sign == SIGN_SIGNED)
			return order_mixed(compiler, left, outcomes, right);
		op.flags = 0;
	}
	return operands_join(compiler, left, right, op);
}
