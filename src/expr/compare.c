/* The comparisons of a filter: of numbers, strings, patterns and enumerators. */
#include <string.h>

#include "base/glob.h"
#include "base/nearest.h"
#include "eval/float.h"
#include "expr/operand.h"

static bool may_name_enumerator(const struct expression *expression)
{
	return expression->kind == EXPRESSION_NAME || expression->kind == EXPRESSION_STRING;
}

static bool is_equality(uint32_t outcomes)
{
	return outcomes == OUTCOME_EQUAL || (outcomes & OUTCOME_UNORDERED);
}

/* The type that lists the names of the operand's values, or NULL if they have none. */
static const struct type *names_of(const struct operand *operand)
{
	static const struct enumerator truths[] = { { "false", .value = 0 }, { "true", .value = 1 } };
	static const struct type truth = { TYPE_ENUM, .count = COUNT_OF(truths), .enumerators = truths };
	enum source_kind kind = operand->type ? operand->type->kind : SOURCE_VOID;
	return kind == SOURCE_BOOL   ? &truth
	       : kind == SOURCE_ENUM ? source_type_recorded(operand->type)
				     : NULL;
}

/* Returns the first enumerator that matches, or NULL. `*is_many` tells if several values match. */
static const struct enumerator *find_enumerator(const struct type *type, const char *pattern, bool *is_many)
{
	const struct enumerator *first = NULL;
	for (size_t i = 0; i < type->count; i++) {
		if (glob_matches_text(pattern, type->enumerators[i].name)) {
			*is_many = first || type->enumerators[i].span;
			first = first ?: &type->enumerators[i];
		}
	}
	return first;
}

/*
 * value fallback -- result. Where an enumerator covers the value and matches the pattern, the result is the
 * value of `merged`, or without one the address of the first such name. Otherwise it is the fallback.
 */
static void translate_enum(op_list *ops, const struct type *type, const char *pattern,
			   const struct enumerator *merged)
{
	for (size_t i = type->count; i-- > 0;) {
		const struct enumerator *enumerator = &type->enumerators[i];
		if (!glob_matches_text(pattern, enumerator->name))
			continue;
		ops_add(ops, OP_PICK, .index = 1);
		ops_apply_constant(ops, OP_SUBTRACT, (int64_t)enumerator->value);
		ops_add(ops, OP_CONSTANT, .value = (int64_t)enumerator->span);
		ops_add(ops, OP_COMPARE, .index = OUTCOME_LESS | OUTCOME_EQUAL);
		ops_add(ops, OP_SKIP_IF_ZERO, .value = 2);
		ops_add(ops, OP_DROP);
		ops_add(ops, OP_CONSTANT,
			.value = merged ? (int64_t)merged->value : (intptr_t)enumerator->name);
	}
	ops_add(ops, OP_SWAP);
	ops_add(ops, OP_DROP);
}

/*
 * Compiles `name` if it is, bare or in quotes, one of the names of `other`'s values. Where it stands for
 * several values, `other` is made to give the first of them in place of each.
 */
static struct error *compile_enumerator(struct compiler *compiler, uint32_t outcomes, struct operand *other,
					const struct expression *name, struct operand *result, bool *is_found)
{
	const struct type *type = names_of(other);
	const char *pattern = name->text;
	bool has_star = strchr(pattern, '*');
	bool is_many = false;
	const struct enumerator *first = find_enumerator(type, pattern, &is_many);
	if (!first && strrchr(pattern, ':')) {
		pattern = strrchr(pattern, ':') + 1;
		first = find_enumerator(type, pattern, &is_many);
	}
	/* A pattern of nothing but stars would match the values that have no name too. */
	*is_found = first && pattern[strspn(pattern, "*")] && (!has_star || is_equality(outcomes));
	if (!*is_found)
		return NULL;
	if (is_many && !has_star && !compiler->source->is_trace)
		return error_new(ERROR_USAGE,
				 "'%s' stands for several values of '%.*s'; compare with numbers instead",
				 name->text, SPELLED(other->expression));
	if (is_many) {
		ops_add(&other->ops, OP_PICK);
		translate_enum(&other->ops, type, pattern, first);
	}
	other->kind = OPERAND_INTEGER;
	operand_set_constant(result, (int64_t)first->value);
	return NULL;
}

static struct error *no_such_enumerator(const struct operand *other, const struct expression *name)
{
	const struct type *type = names_of(other);
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name->text };
	for (size_t i = 0; i < type->count; i++)
		nearest_offer(&nearest, type->enumerators[i].name);
	return nearest_hint(&nearest, error_new(ERROR_USAGE, "'%.*s' has no value named '%s'",
						SPELLED(other->expression), name->text));
}

/* Compiles one side of a comparison, which may name a value of the other side's enum or bool. */
static struct error *compile_beside(struct compiler *compiler, uint32_t outcomes, struct operand *other,
				    const struct expression *expression, struct operand *result)
{
	if (!may_name_enumerator(expression) || !names_of(other))
		return operand_compile(compiler, expression, result);
	bool is_found;
	result->expression = expression;
	TRY(compile_enumerator(compiler, outcomes, other, expression, result, &is_found));
	if (is_found)
		return NULL;
	scoped_error struct error *error = operand_compile(compiler, expression, result);
	if (error && error->kind == ERROR_NOT_FOUND && other->type->kind == SOURCE_ENUM)
		return error_prefix(no_such_enumerator(other, expression), "%s", error->message);
	if (error || result->kind != OPERAND_PATTERN)
		return take(error);
	error = no_such_enumerator(other, expression);
	if (!compiler->source->is_trace)
		return take(error);
	/* Other events of the trace may have that name. Here the value's own name is compared with it. */
	if (is_equality(outcomes) && !glob_matches_text(expression->text, ""))
		compiler->remark = arena_strdup(compiler->arena, error->message);
	return NULL;
}

static struct error *compile_sides(struct compiler *compiler, const struct expression *comparison,
				   struct operand *left, struct operand *right)
{
	uint32_t outcomes = (uint32_t)comparison->number;
	scoped_error struct error *error = operand_compile(compiler, comparison->left, left);
	if (!error && left->kind != OPERAND_PATTERN)
		return compile_beside(compiler, outcomes, left, comparison->right, right);
	if (!may_name_enumerator(comparison->left))
		return take(error);
	struct error *right_error = operand_compile(compiler, comparison->right, right);
	if (right_error && error) {
		error_destroy(right_error);
		return take(error);
	}
	TRY(right_error);
	return compile_beside(compiler, outcomes, right, comparison->left, left);
}

/* The bytes of a literal that is not used as a pattern. */
static const char *plain_text(const struct operand *literal, struct arena *arena)
{
	char *plain = arena_strdup(arena, literal->expression->text);
	size_t length = 0;
	for (const char *at = plain; *at; at++) {
		at += *at == '\\';
		plain[length++] = *at;
	}
	plain[length] = 0;
	return plain;
}

/* Makes a text of a literal or of an enum's name. It lies in this process, so only a trace may use it. */
static void make_own_text(struct compiler *compiler, struct operand *operand)
{
	if (operand->kind == OPERAND_TEXT)
		return;
	const char *text = operand->kind == OPERAND_PATTERN ? plain_text(operand, compiler->arena) : "";
	ops_add(&operand->ops, OP_CONSTANT, .value = (intptr_t)text);
	if (operand->kind == OPERAND_INTEGER)
		translate_enum(&operand->ops, names_of(operand), "*", NULL);
	ops_add(&operand->ops, OP_CONSTANT, .value = INT32_MAX);
	operand->kind = OPERAND_TEXT;
	operand->text_flags = OP_TRUSTED;
}

static void compile_match(uint32_t outcomes, struct operand *left, struct operand *right)
{
	if (left->kind == OPERAND_PATTERN) {
		struct operand swapped = *left;
		*left = *right;
		*right = swapped;
	}
	ops_add_match(&left->ops, left->text_flags, right->expression->text, strlen(right->expression->text));
	if (outcomes != OUTCOME_EQUAL)
		ops_add(&left->ops, OP_IS_ZERO);
}

/* Returns the first star that is not escaped, or else the pattern's end. */
static const char *first_star(const char *pattern)
{
	for (; *pattern && *pattern != '*'; pattern++)
		pattern += *pattern == '\\';
	return pattern;
}

static bool has_inner_star(const char *pattern)
{
	const char *star = first_star(pattern);
	return star[strspn(star, "*")];
}

/* As in LTTng, a star at the end of either side equals whatever the other has left. */
static int order_of_prefixes(const char *left, const char *right)
{
	for (; *left != '*' && *right != '*'; left++, right++) {
		left += *left == '\\';
		right += *right == '\\';
		if (*left != *right || !*left)
			return (unsigned char)*left - (unsigned char)*right;
	}
	return 0;
}

static struct error *compare_literals(struct compiler *compiler, uint32_t outcomes, struct operand *left,
				      const struct operand *right)
{
	const struct operand *glob = has_inner_star(left->expression->text) ? left : right;
	const struct operand *other = glob == left ? right : left;
	int order;
	if (!has_inner_star(glob->expression->text))
		order = order_of_prefixes(left->expression->text, right->expression->text);
	else if (*first_star(other->expression->text))
		return error_new(ERROR_USAGE, "%.*s and %.*s are both patterns; write \\* for a plain star",
				 SPELLED(left->expression), SPELLED(right->expression));
	else if (!is_equality(outcomes))
		return error_new(ERROR_USAGE, "%.*s is a pattern, which only == and != can compare",
				 SPELLED(glob->expression));
	else
		order = !glob_matches_text(glob->expression->text, plain_text(other, compiler->arena));
	operand_set_constant(left, !!(outcomes & OUTCOME(order, 0)));
	return NULL;
}

static struct error *compare_texts(struct compiler *compiler, uint32_t outcomes, struct operand *left,
				   struct operand *right)
{
	if (left->kind == OPERAND_PATTERN && right->kind == OPERAND_PATTERN)
		return compare_literals(compiler, outcomes, left, right);
	if (left->kind == OPERAND_PATTERN || right->kind == OPERAND_PATTERN) {
		if (is_equality(outcomes)) {
			compile_match(outcomes, left, right);
			return NULL;
		}
		if (!compiler->source->is_trace)
			return error_new(
				ERROR_USAGE,
				"type mismatch: while recording, only == and != compare '%.*s' with '%.*s'",
				SPELLED(left->expression), SPELLED(right->expression));
		make_own_text(compiler, left);
		make_own_text(compiler, right);
	}
	if ((left->text_flags ^ right->text_flags) & OP_WIDE)
		return error_new(
			ERROR_USAGE,
			"type mismatch: the characters of '%.*s' and '%.*s' differ in width; compare each "
			"with a literal",
			SPELLED(left->expression), SPELLED(right->expression));
	struct op op = { OP_TEXT_COMPARE, left->text_flags & right->text_flags, .index = outcomes };
	op.size = (left->text_flags & OP_COUNTED ? COUNTED_LEFT : 0) |
		  (right->text_flags & OP_COUNTED ? COUNTED_RIGHT : 0);
	return operands_join(compiler, left, right, op);
}

/* A `char *` is an address beside NULL, 0 or another pointer. */
static bool stands_for_address(const struct operand *operand)
{
	const struct op *first = operand->ops.items;
	return operand->kind == OPERAND_INTEGER &&
	       (operand->type ? operand->type->kind == SOURCE_POINTER
			      : operand->ops.count == 1 && first->code == OP_CONSTANT && !first->value);
}

/* A literal is rounded as the float beside it was, so that `ratio == 0.1` can hold. */
static void make_float(struct compiler *compiler, struct operand *operand, const struct operand *other)
{
	bool is_beside_single = other->type && other->type->kind == SOURCE_FLOAT && other->type->size == 4;
	if (operand->kind == OPERAND_INTEGER) {
		operand_narrow(compiler, operand);
		ops_add(&operand->ops, OP_FLOAT_FROM_INTEGER,
			.flags = operand->sign == SIGN_UNSIGNED ? 0 : OP_SIGNED);
	} else if (operand->expression->kind == EXPRESSION_FLOAT && is_beside_single) {
		double rounded = (float)operand->expression->real;
		memcpy(&operand->ops.items[0].value, &rounded, sizeof(rounded));
	}
}

/* Lets an operand that could be a number or a text be what the other side is. */
static void adapt(struct compiler *compiler, struct operand *operand, const struct operand *other)
{
	if (stands_for_address(other))
		operand_take_as_address(compiler, operand);
	else if (compiler->source->is_trace && other->kind >= OPERAND_TEXT && names_of(operand))
		make_own_text(compiler, operand);
}

static struct error *compare(struct compiler *compiler, const struct expression *comparison,
			     struct operand *left, struct operand *right)
{
	uint32_t outcomes = (uint32_t)comparison->number;
	const struct operand *variant = left->kind == OPERAND_VARIANT ? left : right;
	if (variant->kind == OPERAND_VARIANT) {
		const char *last = names_of(variant)->enumerators[names_of(variant)->count - 1].name;
		return error_new(ERROR_USAGE,
				 "type mismatch: '%.*s' is a variant, which can only be compared with a name "
				 "such as \"%s\"; "
				 "%.*s.%s is what it then holds",
				 SPELLED(variant->expression), last, SPELLED(variant->expression), last);
	}
	adapt(compiler, right, left);
	adapt(compiler, left, right);
	if ((left->kind >= OPERAND_TEXT) != (right->kind >= OPERAND_TEXT))
		return error_new(
			ERROR_USAGE,
			"type mismatch: '%.*s' compares text with a number: %.*s is %s, and %.*s is %s%s",
			SPELLED(comparison), SPELLED(left->expression),
			operand_described(left, compiler->arena), SPELLED(right->expression),
			operand_described(right, compiler->arena),
			compiler->source->has_memory
				? "; a type such as :string or :u64 after a value changes how it is read"
				: "");
	if (left->kind >= OPERAND_TEXT)
		return compare_texts(compiler, outcomes, left, right);
	if (left->kind == OPERAND_INTEGER && right->kind == OPERAND_INTEGER)
		return operands_compare_integers(compiler, comparison, left, right);
	make_float(compiler, left, right);
	make_float(compiler, right, left);
	return operands_join(compiler, left, right, (struct op){ OP_FLOAT_COMPARE, .index = outcomes });
}

struct error *operand_compile_comparison(struct compiler *compiler, const struct expression *expression,
					 struct operand *result)
{
	scoped_operand right = { 0 };
	const char *caller = compiler->source->match_caller ? expression_caller_pattern(expression) : NULL;
	if (caller) {
		TRY(compiler->source->match_caller(compiler, caller, &result->ops));
		result->moment = MOMENT_SITE;
		if (expression->number != OUTCOME_EQUAL)
			ops_add(&result->ops, OP_IS_ZERO);
	} else {
		TRY(compile_sides(compiler, expression, result, &right));
		TRY(compare(compiler, expression, result, &right));
	}
	result->kind = OPERAND_INTEGER;
	result->is_truth = true;
	return NULL;
}
