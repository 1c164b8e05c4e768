/*
 * Compiles the operators of a filter, and checks the types of their operands. Every integer is first
 * extended to 64 bits, and keeps its sign.
 *
 * In a call, each conjunct runs at the entry if it can, so that a rejected call is never opened. Where a
 * conjunct needs both moments, its largest parts that are about the entry are computed there and kept.
 */
#include <string.h>

#include "expr/library.h"
#include "expr/operand.h"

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

struct error *operand_load(struct compiler *compiler, const struct expression *expression, struct value value,
			   struct operand *result)
{
	for (int depth = 0; depth < LIBRARY_DEPTH_LIMIT && value_is(&value, LIBRARY_OPTIONAL); depth++) {
		value_enter_content(&value, compiler->arena);
		TRY(compile_whole(compiler, &value));
	}
	if (value_is(&value, LIBRARY_VARIANT)) {
		value_variant_index(&value, compiler->arena);
		result->kind = OPERAND_VARIANT;
	}
	uint64_t bits = value.bit_size ?: 8 * value.type->size;
	result->promoted = (struct cast){ value.type->is_signed || bits < 32 ? CAST_SIGNED : CAST_UNSIGNED,
					  .size = bits > 32 ? 8 : 4 };
	result->expression = expression;
	result->type = value.type;
	result->moment = value.moment;
	bool is_untyped =
		value.type->kind == SOURCE_WORD || value.type->kind == SOURCE_BYTES || value.type->guess;
	result->sign = !value.type->is_signed		     ? SIGN_UNSIGNED
		       : is_untyped && value.type->size == 8 ? SIGN_NONE
							     : SIGN_SIGNED;
	if (value.type->is_text) {
		result->kind = OPERAND_TEXT;
		result->text_flags = value_push_text(&value, &result->ops);
		if (!compiler->source->has_memory)
			result->text_flags |= OP_TRUSTED;
		if (value.type->kind == SOURCE_POINTER)
			result->pointer = arena_copy(compiler->arena, &value, 1, sizeof(value));
	} else if (value.type->kind == SOURCE_FLOAT) {
		result->kind = OPERAND_FLOAT;
		value_push_double(&value, &result->ops);
	} else if (source_type_is_integral(value.type)) {
		value_push_integer(&value, &result->ops);
	} else {
		return error_new(
			ERROR_USAGE,
			"type mismatch: '%.*s' has the type '%s'; only numbers and strings can be tested, so "
			"name one of its parts%s",
			SPELLED(expression), source_type_name(value.type),
			value_is(&value, LIBRARY_SEQUENCE) || value_is(&value, LIBRARY_COUNTED)
				? ", or use len()"
				: "");
	}
	enum value_status status = program_certain_failure(ops_view(&result->ops));
	if (status != VALUE_OK && !compiler->unreadable) {
		compiler->unreadable = expression;
		compiler->status = status;
	}
	return NULL;
}

const char *operand_described(const struct operand *operand, struct arena *arena)
{
	static const char *const kinds[] = { "an integer", "a float", "a variant", "a string", "a string" };
	if (!operand->type || !operand->type->dwarf)
		return kinds[operand->kind];
	return arena_format(arena, "%s (%s)", kinds[operand->kind], source_type_name(operand->type));
}

static struct error *mismatch(struct compiler *compiler, const struct operand *operand, const char *wanted,
			      const char *why)
{
	return error_new(ERROR_USAGE, "type mismatch: '%.*s' is not %s but %s, and %s",
			 SPELLED(operand->expression), wanted, operand_described(operand, compiler->arena),
			 why);
}

/*
 * A trace has no pointers, only text that was read through them. A probe records NULL as it does a wild
 * pointer, as missing, and a tracepoint records "(null)". Neither proves that it was NULL, but any other text
 * proves it was not.
 */
static void test_recorded_pointer(struct compiler *compiler, struct operand *operand)
{
	ops_add_match(&operand->ops, operand->text_flags, "(null)", strlen("(null)"));
	ops_add(&operand->ops, OP_SKIP_IF_ZERO, .value = 1);
	ops_add(&operand->ops, OP_FAIL, .index = VALUE_UNSUPPORTED);
	operand_set_constant(operand, 1);
	compiler->remark = arena_format(
		compiler->arena,
		"a trace does not tell a NULL '%.*s' for certain, so the filter is false wherever that "
		"string is missing or \"(null)\"; test for NULL while recording",
		SPELLED(operand->expression));
}

void operand_take_as_address(struct compiler *compiler, struct operand *operand)
{
	if (operand->kind == OPERAND_TEXT && compiler->source->is_trace) {
		test_recorded_pointer(compiler, operand);
	} else if (operand->kind == OPERAND_TEXT && operand->pointer) {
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
		       : mismatch(compiler, result, "an integer", "a bitwise operator needs an integer");
}

/* As a condition, an optional is true if it has a value, even if that is 0. */
static struct error *compile_tested(struct compiler *compiler, const struct expression *expression,
				    struct operand *result)
{
	if (!expression_is_value(expression) || is_named_constant(expression, &(int64_t){ 0 }))
		return operand_compile(compiler, expression, result);
	struct value value;
	TRY(compile_value(compiler, expression, &value));
	const struct library_type *library = source_type_library(value.type);
	if (library && library->content)
		value_presence(&value, compiler->arena);
	return operand_load(compiler, expression, value, result);
}

/* The ops leave a word that is 0 for false. */
static struct error *compile_condition(struct compiler *compiler, const struct expression *expression,
				       struct operand *result)
{
	TRY(compile_tested(compiler, expression, result));
	operand_take_as_address(compiler, result);
	operand_narrow_truth(result);
	if (result->kind == OPERAND_FLOAT) {
		operand_set_constant(result, 0);
		ops_add(&result->ops, OP_FLOAT_COMPARE,
			.index = OUTCOME_LESS | OUTCOME_GREATER | OUTCOME_UNORDERED);
		result->is_truth = true;
	}
	return result->kind == OPERAND_INTEGER ? NULL
					       : mismatch(compiler, result, "a number",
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

/* If one operand is about a call's entry and the other about its exit, keeps the first for the exit. */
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
	return compile_kept(compiler, &early->ops);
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
		TRY(compile_condition(compiler, expression->left, result));
		ops_add(&result->ops, OP_IS_ZERO);
	} else if (expression->kind == EXPRESSION_INVERT) {
		TRY(compile_integer(compiler, expression->left, result));
		operand_narrow(compiler, result);
		ops_add(&result->ops, OP_INVERT);
		result->promoted = promoted_together(result->promoted, result->promoted);
		result->promoted.size = 8;
	} else {
		TRY(operand_compile(compiler, expression->left, result));
		operand_narrow(compiler, result);
		result->sign = SIGN_SIGNED;
		result->promoted = (struct cast){ CAST_SIGNED, .size = 8 };
		if (result->kind == OPERAND_FLOAT)
			ops_apply_constant(&result->ops, OP_XOR, INT64_MIN);
		else if (result->kind == OPERAND_INTEGER)
			ops_add(&result->ops, OP_NEGATE);
		else
			return mismatch(compiler, result, "a number", "'-' needs a number");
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
	bool is_shift =
		expression->kind == EXPRESSION_SHIFT_LEFT || expression->kind == EXPRESSION_SHIFT_RIGHT;
	result->promoted = promoted_together(result->promoted, is_shift ? result->promoted : right.promoted);
	if (is_shift)
		TRY(check_shift(&right));
	else
		result->sign = MAX(result->sign, right.sign);
	/* A shift works on all 64 bits. */
	if (is_shift && (expression->kind == EXPRESSION_SHIFT_LEFT || result->sign != SIGN_UNSIGNED))
		result->promoted.size = 8;
	result->is_truth = false;
	return operands_join(compiler, result, &right, (struct op){ .code = codes[expression->kind] });
}

static struct error *compile_logical(struct compiler *compiler, const struct expression *expression,
				     struct operand *result)
{
	scoped_operand right = { 0 };
	TRY(compile_condition(compiler, expression->left, result));
	struct error *error = compile_condition(compiler, expression->right, &right);
	if (!compiler->source->is_trace && error)
		return error;
	if (error_drop(error)) {
		right.ops.count = 0;
		ops_add(&right.ops, OP_FAIL, .index = VALUE_NOT_IN_SCOPE);
	}
	make_truth(result);
	make_truth(&right);
	TRY(align_moments(compiler, result, &right));
	ops_add_alternative(&result->ops,
			    expression->kind == EXPRESSION_AND ? OP_SKIP_IF_ZERO : OP_SKIP_IF_NONZERO,
			    ops_view(&right.ops));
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
		result->sign = expression->is_above_signed ? SIGN_UNSIGNED : SIGN_NONE;
		result->promoted = expression->cast;
	} else if (expression->kind == EXPRESSION_FLOAT) {
		memcpy(&number, &expression->real, sizeof(number));
		operand_set_constant(result, number);
		result->kind = OPERAND_FLOAT;
	} else if (expression->kind == EXPRESSION_STRING) {
		result->kind = OPERAND_PATTERN;
	} else if (expression_is_value(expression)) {
		struct value value;
		TRY(compile_value(compiler, expression, &value));
		TRY(operand_load(compiler, expression, value, result));
	} else if (expression->kind >= EXPRESSION_ADD && expression->kind <= EXPRESSION_REMAINDER) {
		TRY(operand_compile_arithmetic(compiler, expression, result));
	} else {
		TRY(compile_operator(compiler, expression, result));
		result->type = NULL;
		result->pointer = NULL;
		result->sign = result->is_truth ? SIGN_NONE : result->sign;
		result->promoted.size = result->is_truth ? 0 : result->promoted.size;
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
	TRY(compile_condition(compiler, expression, &conjunct));
	op_list *ops = conjunct.moment == MOMENT_EXIT ? at_exit : at_site;
	if (ops->count)
		ops_add_alternative(ops, OP_SKIP_IF_ZERO, ops_view(&conjunct.ops));
	else
		ops_append(ops, ops_view(&conjunct.ops));
	return NULL;
}

struct error *compile_filter(struct compiler *compiler, const struct expression *expression,
			     struct compiled_filter *filter)
{
	scoped_vec op_list at_site = { 0 };
	scoped_vec op_list at_exit = { 0 };
	struct error *error = compile_conjuncts(compiler, expression, &at_site, &at_exit);
	*filter = (struct compiled_filter){ ops_finish(&at_site, compiler->arena),
					    ops_finish(&at_exit, compiler->arena) };
	return error;
}
