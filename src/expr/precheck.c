/*
 * A rule may wait for days for its first event, and only then is its filter compiled. Some mistakes can be
 * named at once, such as `text < "a*b"`. So that the rules of types stay in one place, the compiler judges
 * them here too.
 *
 * A part of the filter is *closed* if it has only literals and contexts, and is compiled as it stands. Any
 * other operator is compiled by itself, with a context of each type standing in for its open operands. It is
 * wrong if none of them suits it.
 */
#include "expr/precheck.h"

#include <string.h>

#include "expr/compiler.h"

/* A signed integer, an unsigned one and a text. Whatever suits a float suits an integer too. */
static const char *const stand_ins[] = { "vpid", "pthread_id", "procname" };
#define TEXT_STAND_IN 2

static struct error *find(struct compiler *compiler, const struct expression *root,
			  const struct expression *accessor, struct value *value)
{
	(void)accessor;
	return compile_context(compiler, root->text, value);
}

static struct error *try_compiling(const struct expression *expression)
{
	static const struct value_source source = { .find = find };
	scoped(arena_deinit) struct arena arena = { 0 };
	struct compiler compiler = { .source = &source, .arena = &arena };
	struct compiled_filter filter;
	return compile_filter(&compiler, expression, &filter);
}

/* A sum or a difference can be a `char *`. */
static bool may_be_text(const struct expression *open)
{
	return expression_is_value(open) || open->kind == EXPRESSION_ADD || open->kind == EXPRESSION_SUBTRACT;
}

static struct expression stand_in_for(const struct expression *open, size_t type)
{
	return (struct expression){ EXPRESSION_CONTEXT, .text = stand_ins[type], .spelling = open->spelling,
				    .spelling_length = open->spelling_length };
}

/* Any string with no star may name a value of an enum, and those have an order. */
static bool may_be_enumerator(const struct expression *side, const struct expression *other)
{
	return side->kind == EXPRESSION_STRING && !strchr(side->text, '*') && expression_is_value(other);
}

static struct error *check_operator(const struct expression *node, bool is_left_open, bool is_right_open)
{
	bool compares = node->kind == EXPRESSION_COMPARE;
	if (compares &&
	    (may_be_enumerator(node->left, node->right) || may_be_enumerator(node->right, node->left)))
		return NULL;
	bool tries_text = compares && may_be_text(is_left_open ? node->left : node->right);
	scoped_error struct error *telling = NULL;
	for (size_t type = 0; type < TEXT_STAND_IN + (size_t)tries_text; type++) {
		struct expression trial = *node, left, right;
		if (is_left_open) {
			left = stand_in_for(node->left, type);
			trial.left = &left;
		}
		if (is_right_open) {
			right = stand_in_for(node->right, type);
			trial.right = &right;
		}
		error_drop(take(telling));
		telling = try_compiling(&trial);
		if (!telling)
			break;
	}
	return take(telling);
}

static struct error *check(const struct expression *node, bool *is_open)
{
	*is_open = false;
	if (!node || node->kind == EXPRESSION_CONTEXT)
		return NULL;
	if (node->kind == EXPRESSION_APP_CONTEXT)
		return error_new(ERROR_USAGE, "'%.*s' is a context of LTTng's Java agent, which Sonde lacks",
				 SPELLED(node));
	bool is_left_open, is_right_open;
	TRY(check(node->left, &is_left_open));
	TRY(check(node->right, &is_right_open));
	*is_open = expression_is_value(node) || is_left_open || is_right_open;
	return *is_open && !expression_is_value(node) ? check_operator(node, is_left_open, is_right_open)
						      : NULL;
}

struct error *filter_precheck(const struct expression *filter)
{
	bool is_open;
	TRY(check(filter, &is_open));
	return filter && !is_open ? try_compiling(filter) : NULL;
}
