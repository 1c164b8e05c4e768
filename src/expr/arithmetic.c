/*
 * + - * / and %, by C's rules. The ops work on 64-bit words, so each result is cut to the width that C gives
 * it, and extended again by its sign. What is undefined in C has a meaning here: a signed overflow wraps, and
 * a division by zero makes the value missing.
 */
#include "expr/operand.h"

struct cast promoted_together(struct cast left, struct cast right)
{
	struct cast common = { CAST_SIGNED, .size = MAX(MAX(left.size, right.size), 4) };
	if ((left.kind == CAST_UNSIGNED && left.size == common.size) ||
	    (right.kind == CAST_UNSIGNED && right.size == common.size))
		common.kind = CAST_UNSIGNED;
	return common;
}

static bool is_pointer(const struct operand *operand)
{
	return operand->type && operand->type->kind == SOURCE_POINTER;
}

/* Compiles an integer or a pointer. An array stands for a pointer to its first element. */
static struct error *compile_term(struct compiler *compiler, const struct expression *expression,
				  struct operand *result)
{
	if (expression_is_value(expression) && compiler->source->has_memory) {
		struct value value;
		TRY(compile_value(compiler, expression, &value));
		if (value.type->kind == SOURCE_ARRAY)
			value_decay(&value, compiler->arena);
		TRY(operand_load(compiler, expression, value, result));
		operand_take_as_address(compiler, result);
	} else {
		TRY(operand_compile(compiler, expression, result));
	}
	if (result->kind != OPERAND_INTEGER)
		return error_new(
			ERROR_USAGE,
			"type mismatch: '%.*s' is %s, and only integers and pointers can be computed with",
			SPELLED(expression), operand_described(result, compiler->arena));
	operand_add_narrowing(result);
	return NULL;
}

struct error *operand_compile_count(struct compiler *compiler, const struct expression *expression,
				    struct operand *result)
{
	TRY(compile_term(compiler, expression, result));
	if (is_pointer(result))
		return error_new(ERROR_USAGE,
				 "type mismatch: '%.*s' is a pointer, and a count or an index is needed; '*' "
				 "before it gives what it points to",
				 SPELLED(expression));
	return NULL;
}

static void set_type(struct compiler *compiler, struct operand *result, struct cast type)
{
	result->promoted = type;
	result->sign = type.kind == CAST_SIGNED ? SIGN_SIGNED : SIGN_UNSIGNED;
	result->type = source_type_integer(compiler->arena, type.size, type.kind == CAST_SIGNED);
}

/* As in GNU C, a pointer to void steps by bytes. */
static struct error *step_of(const struct operand *pointer, int64_t *step)
{
	const struct source_type *target = source_type_target(pointer->type);
	*step = target->kind == SOURCE_VOID ? 1 : (int64_t)target->size;
	if (*step)
		return NULL;
	return error_new(ERROR_USAGE, "the size of what '%.*s' points to is not known; cast it to char *",
			 SPELLED(pointer->expression));
}

static struct error *subtract_pointers(struct compiler *compiler, struct operand *left, struct operand *right)
{
	int64_t step;
	int64_t other_step;
	TRY(step_of(left, &step));
	TRY(step_of(right, &other_step));
	if (step != other_step)
		return error_new(
			ERROR_USAGE,
			"type mismatch: '%.*s' and '%.*s' point to things of different sizes; cast both to "
			"char * to count bytes",
			SPELLED(left->expression), SPELLED(right->expression));
	TRY(operands_join(compiler, left, right, (struct op){ .code = OP_SUBTRACT }));
	if (step > 1) {
		bool is_power = !(step & (step - 1));
		ops_add(&left->ops, OP_CONSTANT, .value = is_power ? __builtin_ctzll((uint64_t)step) : step);
		ops_add(&left->ops, is_power ? OP_SHIFT_RIGHT : OP_DIVIDE, .flags = OP_SIGNED);
	}
	set_type(compiler, left, (struct cast){ CAST_SIGNED, .size = 8 });
	return NULL;
}

static struct error *compute_with_pointer(struct compiler *compiler, const struct expression *expression,
					  struct operand *left, struct operand *right)
{
	bool is_sum = expression->kind == EXPRESSION_ADD;
	bool are_both = is_pointer(left) && is_pointer(right);
	if (is_sum ? are_both : expression->kind != EXPRESSION_SUBTRACT || !is_pointer(left))
		return error_new(
			ERROR_USAGE,
			"type mismatch: '%.*s' does not suit a pointer; :u64 after one makes it a number",
			SPELLED(expression));
	if (are_both)
		return subtract_pointers(compiler, left, right);
	struct operand *pointer = is_pointer(left) ? left : right;
	int64_t step;
	TRY(step_of(pointer, &step));
	if (step > 1)
		ops_apply_constant(pointer == left ? &right->ops : &left->ops, OP_MULTIPLY, step);
	left->type = pointer->type;
	left->sign = SIGN_UNSIGNED;
	left->promoted = (struct cast){ CAST_UNSIGNED, .size = 8 };
	return operands_join(compiler, left, right, (struct op){ .code = is_sum ? OP_ADD : OP_SUBTRACT });
}

static void cut_to(struct operand *operand, struct cast type)
{
	if (type.size == 4)
		ops_add(&operand->ops, OP_EXTEND, type.kind == CAST_SIGNED ? OP_SIGNED : 0, .size = 32);
}

struct error *operand_compile_arithmetic(struct compiler *compiler, const struct expression *expression,
					 struct operand *result)
{
	static const uint8_t codes[] = { [EXPRESSION_ADD] = OP_ADD,
					 [EXPRESSION_SUBTRACT] = OP_SUBTRACT,
					 [EXPRESSION_MULTIPLY] = OP_MULTIPLY,
					 [EXPRESSION_DIVIDE] = OP_DIVIDE,
					 [EXPRESSION_REMAINDER] = OP_REMAINDER };
	scoped_operand right = { 0 };
	TRY(compile_term(compiler, expression->left, result));
	TRY(compile_term(compiler, expression->right, &right));
	result->is_truth = false;
	result->pointer = NULL;
	if (is_pointer(result) || is_pointer(&right))
		return compute_with_pointer(compiler, expression, result, &right);
	struct cast type = promoted_together(result->promoted, right.promoted);
	struct op op = { .code = codes[expression->kind] };
	if (op.code == OP_DIVIDE || op.code == OP_REMAINDER) {
		op.flags = type.kind == CAST_SIGNED ? OP_SIGNED : 0;
		cut_to(result, type);
		cut_to(&right, type);
		if (expression->right->kind != EXPRESSION_INTEGER || !expression->right->number) {
			ops_add(&right.ops, OP_PICK);
			ops_fail_unless(&right.ops, VALUE_DIVISION_BY_ZERO);
		}
	}
	TRY(operands_join(compiler, result, &right, op));
	cut_to(result, type);
	set_type(compiler, result, type);
	return NULL;
}
