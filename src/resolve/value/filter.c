/*
 * Compiles a filter, checking its types. As in LTTng, every integer is first made a signed 64-bit one.
 *
 * In a call, each conjunct runs at the entry if it can, so that a rejected call is never opened. Where a
 * conjunct needs both moments, its largest parts that are about the entry are computed there and kept.
 */
#include <string.h>

#include "resolve/value/operand.h"

void operand_set_constant(struct operand *operand, int64_t number)
{
	operand->kind = OPERAND_INTEGER;
	ops_add(&operand->ops, OP_CONSTANT, .value = number);
}

static bool is_named_constant(const struct expression *expression, int64_t *number)
{
	static const char *const names[] = { "true", "false", "NULL", "nullptr" };
	for (size_t i = 0; expression->kind == EXPRESSION_NAME && i < COUNT_OF(names); i++) {
		*number = i == 0;
		if (!strcmp(expression->text, names[i]))
			return true;
	}
	return false;
}

static struct error *compile_value(struct compiler *compiler, const struct expression *expression,
				   struct operand *result)
{
	struct value value;
	TRY(evaluate(compiler->evaluation, expression, &value));
	result->type = value.type;
	result->moment = value.moment;
	if (value.type->is_text) {
		result->kind = OPERAND_TEXT;
		result->text_flags = value_push_text(&value, &result->ops);
		if (value.type->kind == SOURCE_POINTER)
			result->pointer =
				arena_copy(compiler->evaluation->site->arena, &value, 1, sizeof(value));
	} else if (value.type->kind == SOURCE_FLOAT) {
		result->kind = OPERAND_FLOAT;
		value_push_double(&value, &result->ops);
	} else if (source_type_is_integral(value.type)) {
		value_push_integer(&value, &result->ops);
	} else {
		return error_new(ERROR_USAGE,
				 "type mismatch in the filter: '%.*s' has the type '%s'; only numbers and "
				 "strings can be tested, so name a member or an element",
				 SPELLED(expression), source_type_name(value.type));
	}
	enum value_status status = program_certain_failure(ops_view(&result->ops));
	if (status != VALUE_OK && !compiler->filter->unreadable) {
		compiler->filter->unreadable = expression;
		compiler->filter->status = status;
	}
	return NULL;
}

const char *operand_described(const struct operand *operand, struct arena *arena)
{
	static const char *const kinds[] = { "an integer", "a float", "a string", "a string" };
	bool has_own_name = operand->type && operand->type->table;
	return arena_format(arena, "%.*s is %s%s%s%s", SPELLED(operand->expression), kinds[operand->kind],
			    has_own_name ? " (" : "", has_own_name ? source_type_name(operand->type) : "",
			    has_own_name ? ")" : "");
}

struct error *operand_mismatch(struct compiler *compiler, const struct operand *operand, const char *need)
{
	return error_new(ERROR_USAGE, "type mismatch in the filter: %s, where %s",
			 operand_described(operand, compiler->evaluation->site->arena), need);
}

void operand_take_as_address(struct operand *operand)
{
	if (operand->kind == OPERAND_TEXT && operand->pointer) {
		operand->kind = OPERAND_INTEGER;
		operand->ops.count = 0;
		value_push_integer(operand->pointer, &operand->ops);
	}
}

static struct error *compile_integer(struct compiler *compiler, const struct expression *expression,
				     struct operand *result)
{
	TRY(operand_compile(compiler, expression, result));
	return result->kind == OPERAND_INTEGER
		       ? NULL
		       : operand_mismatch(compiler, result, "a bitwise operator needs an integer");
}

struct error *operand_compile_condition(struct compiler *compiler, const struct expression *expression,
					struct operand *result)
{
	TRY(operand_compile(compiler, expression, result));
	operand_take_as_address(result);
	if (result->kind == OPERAND_FLOAT) {
		operand_set_constant(result, 0);
		ops_add(&result->ops, OP_FLOAT_COMPARE,
			.index = OUTCOME_LESS | OUTCOME_GREATER | OUTCOME_UNORDERED);
		result->is_truth = true;
	}
	return result->kind == OPERAND_INTEGER
		       ? NULL
		       : operand_mismatch(compiler, result,
					  "a condition is needed; compare it with == or !=");
}

static void make_truth(struct operand *operand)
{
	if (!operand->is_truth) {
		ops_add(&operand->ops, OP_IS_ZERO);
		ops_add(&operand->ops, OP_IS_ZERO);
	}
	operand->is_truth = true;
}

/* Lets both run at one moment, which becomes `left`'s. */
static struct error *align_moments(struct compiler *compiler, struct operand *left, struct operand *right)
{
	enum moment later = MAX(left->moment, right->moment);
	struct operand *early = left->moment == MOMENT_SITE    ? left
				: right->moment == MOMENT_SITE ? right
							       : NULL;
	left->moment = later;
	if (later != MOMENT_EXIT || !early)
		return NULL;
	if (early->kind == OPERAND_TEXT)
		return error_new(ERROR_USAGE,
				 "the string '%.*s' is read at the entry, and cannot be compared with one at "
				 "the exit; compare each with a literal",
				 SPELLED(early->expression));
	return evaluate_keep(compiler->evaluation, &early->ops);
}

struct error *operands_join(struct compiler *compiler, struct operand *left, struct operand *right,
			    struct op op)
{
	TRY(align_moments(compiler, left, right));
	ops_append(&left->ops, ops_view(&right->ops));
	vec_push(&left->ops, op);
	return NULL;
}

static struct error *compile_unary(struct compiler *compiler, const struct expression *expression,
				   struct operand *result)
{
	if (expression->kind == EXPRESSION_NOT) {
		TRY(operand_compile_condition(compiler, expression->left, result));
		ops_add(&result->ops, OP_IS_ZERO);
	} else if (expression->kind == EXPRESSION_INVERT) {
		TRY(compile_integer(compiler, expression->left, result));
		ops_add(&result->ops, OP_INVERT);
	} else {
		TRY(operand_compile(compiler, expression->left, result));
		if (result->kind == OPERAND_FLOAT)
			ops_apply_constant(&result->ops, OP_XOR, INT64_MIN);
		else if (result->kind == OPERAND_INTEGER)
			ops_add(&result->ops, OP_NEGATE);
		else
			return operand_mismatch(compiler, result, "'-' needs a number");
	}
	result->is_truth = expression->kind == EXPRESSION_NOT;
	return NULL;
}

/* A shift by less than 0 or more than 63 makes the filter false. */
static struct error *check_shift(struct operand *count)
{
	if (count->expression->kind == EXPRESSION_INTEGER)
		return (uint64_t)count->expression->number < 64
			       ? NULL
			       : error_new(ERROR_USAGE,
					   "cannot shift by %.*s; the count must be from 0 to 63",
					   SPELLED(count->expression));
	ops_add(&count->ops, OP_PICK);
	ops_apply_constant(&count->ops, OP_SHIFT_RIGHT, 6);
	ops_add(&count->ops, OP_SKIP_IF_ZERO, .value = 1);
	ops_add(&count->ops, OP_FAIL, .index = VALUE_UNSUPPORTED);
	return NULL;
}

static struct error *compile_bitwise(struct compiler *compiler, const struct expression *expression,
				     struct operand *result)
{
	static const uint8_t codes[] = { [EXPRESSION_SHIFT_LEFT] = OP_SHIFT_LEFT,
					 [EXPRESSION_SHIFT_RIGHT] = OP_SHIFT_RIGHT,
					 [EXPRESSION_BIT_AND] = OP_AND,
					 [EXPRESSION_BIT_XOR] = OP_XOR,
					 [EXPRESSION_BIT_OR] = OP_OR };
	scoped_operand right = { 0 };
	TRY(compile_integer(compiler, expression->left, result));
	TRY(compile_integer(compiler, expression->right, &right));
	if (expression->kind == EXPRESSION_SHIFT_LEFT || expression->kind == EXPRESSION_SHIFT_RIGHT)
		TRY(check_shift(&right));
	result->is_truth = false;
	return operands_join(compiler, result, &right, (struct op){ .code = codes[expression->kind] });
}

void ops_add_alternative(op_list *left, enum op_code settles, const op_list *right)
{
	ops_add(left, OP_PICK);
	size_t skip = ops_open(left, settles);
	ops_add(left, OP_DROP);
	ops_append(left, ops_view(right));
	ops_close(left, skip);
}

static struct error *compile_logical(struct compiler *compiler, const struct expression *expression,
				     struct operand *result)
{
	scoped_operand right = { 0 };
	TRY(operand_compile_condition(compiler, expression->left, result));
	TRY(operand_compile_condition(compiler, expression->right, &right));
	make_truth(result);
	make_truth(&right);
	TRY(align_moments(compiler, result, &right));
	ops_add_alternative(&result->ops,
			    expression->kind == EXPRESSION_AND ? OP_SKIP_IF_ZERO : OP_SKIP_IF_NONZERO,
			    &right.ops);
	return NULL;
}

static struct error *compile_operator(struct compiler *compiler, const struct expression *expression,
				      struct operand *result)
{
	switch (expression->kind) {
	case EXPRESSION_NEGATE ... EXPRESSION_INVERT:
		return compile_unary(compiler, expression, result);
	case EXPRESSION_SHIFT_LEFT ... EXPRESSION_BIT_OR:
		return compile_bitwise(compiler, expression, result);
	case EXPRESSION_COMPARE:
		return operand_compile_comparison(compiler, expression, result);
	default:
		return compile_logical(compiler, expression, result);
	}
}

struct error *operand_compile(struct compiler *compiler, const struct expression *expression,
			      struct operand *result)
{
	int64_t number = expression->number;
	if (expression->kind == EXPRESSION_INTEGER || is_named_constant(expression, &number)) {
		operand_set_constant(result, number);
	} else if (expression->kind == EXPRESSION_FLOAT) {
		memcpy(&number, &expression->real, sizeof(number));
		operand_set_constant(result, number);
		result->kind = OPERAND_FLOAT;
	} else if (expression->kind == EXPRESSION_STRING) {
		result->kind = OPERAND_PATTERN;
	} else if (expression_is_value(expression)) {
		TRY(compiler->compile_value(compiler, expression, result));
	} else {
		TRY(compile_operator(compiler, expression, result));
		result->type = NULL;
		result->pointer = NULL;
	}
	result->expression = expression;
	return NULL;
}

static struct error *compile_conjuncts(struct compiler *compiler, const struct expression *expression,
				       op_list *at_site, op_list *at_exit)
{
	if (expression->kind == EXPRESSION_AND) {
		TRY(compile_conjuncts(compiler, expression->left, at_site, at_exit));
		return compile_conjuncts(compiler, expression->right, at_site, at_exit);
	}
	scoped_operand conjunct = { 0 };
	TRY(operand_compile_condition(compiler, expression, &conjunct));
	op_list *ops = conjunct.moment == MOMENT_EXIT ? at_exit : at_site;
	if (ops->count)
		ops_add_alternative(ops, OP_SKIP_IF_ZERO, &conjunct.ops);
	else
		ops_append(ops, ops_view(&conjunct.ops));
	return NULL;
}

struct error *evaluate_filter(struct evaluation *evaluation, struct compiled_filter *filter)
{
	scoped_vec op_list at_site = { 0 };
	scoped_vec op_list at_exit = { 0 };
	*filter = (struct compiled_filter){ 0 };
	if (!evaluation->probe->filter)
		return NULL;
	evaluation->in_filter = true;
	struct error *error = compile_conjuncts(&(struct compiler){ evaluation, filter, compile_value },
						evaluation->probe->filter, &at_site, &at_exit);
	evaluation->in_filter = false;
	filter->at_site = ops_finish(&at_site, evaluation->site->arena);
	filter->at_exit = ops_finish(&at_exit, evaluation->site->arena);
	return error;
}
