/* Names fields after their values, with as little of each value's path as tells them apart. */
#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "language/probe.h"
#include "language/scanner.h"
#include "model/op.h"

/* The most identifiers in a name. */
#define LONGEST_PATH 8

const char *expression_field_name(const struct expression *root, struct arena *arena)
{
	if (root->kind == EXPRESSION_ARGUMENT)
		return arena_format(arena, "arg%" PRId64, root->number);
	return root->kind == EXPRESSION_RETURN_VALUE			    ? "retval"
	       : root->kind == EXPRESSION_NAME || expression_is_stack(root) ? root->text
									    : NULL;
}

const char *expression_caller_pattern(const struct expression *node)
{
	if (node->kind != EXPRESSION_COMPARE ||
	    (node->number != OUTCOME_EQUAL && !(node->number & OUTCOME_UNORDERED)))
		return NULL;
	const struct expression *other = node->left->kind == EXPRESSION_CALLER	  ? node->right
					 : node->right->kind == EXPRESSION_CALLER ? node->left
										  : NULL;
	return other && other->kind == EXPRESSION_STRING ? other->text : NULL;
}

static const char *identifier_of(const struct expression *value, struct arena *arena)
{
	if (!expression_is_value(value))
		return "value";
	if (value->kind == EXPRESSION_C_CAST)
		return NULL;
	if ((value->kind == EXPRESSION_NAME || value->kind == EXPRESSION_MEMBER) && strrchr(value->text, ':'))
		return strrchr(value->text, ':') + 1;
	return value->text ?: expression_field_name(value, arena);
}

/* The last `identifiers` identifiers of the path, and perhaps the indexes among them, joined by '_'. */
static const char *path_name(const struct expression *value, size_t identifiers, bool with_indexes,
			     struct arena *arena)
{
	const char *name = NULL;
	for (; value && identifiers; value = expression_is_value(value) ? value->left : NULL) {
		const char *part = identifier_of(value, arena);
		if (part)
			identifiers--;
		else if (value->kind == EXPRESSION_LENGTH)
			part = "len";
		else if (with_indexes && value->kind == EXPRESSION_INDEX && !value->right)
			part = arena_format(arena, "%" PRId64, value->number);
		if (part)
			name = name ? arena_format(arena, "%s_%s", part, name) : part;
		/* The first base in `m->A::x` counts as the identifier before the member's. */
		if (identifiers && value->kind == EXPRESSION_MEMBER && part != value->text) {
			name = arena_format(arena, "%.*s_%s", (int)identifier_length(value->text),
					    value->text, name);
			identifiers--;
		}
	}
	return name;
}

static bool same_name(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

static bool is_taken(const struct fetch *fetches, size_t count, const struct fetch *by, const char *name)
{
	for (const struct fetch *other = fetches; other < fetches + count; other++) {
		if (other != by && same_name(other->name, name))
			return true;
	}
	return false;
}

/* Gives the longer name to each fetch that it tells apart from one that now has the same name. */
static void lengthen(struct fetch *fetches, size_t count, size_t identifiers, bool with_indexes,
		     struct arena *arena)
{
	scoped_free struct fetch *before =
		memcpy(xalloc(count + 1, sizeof(*before)), fetches, count * sizeof(*before));
	scoped_free const char **longer = xalloc(count + 1, sizeof(*longer));
	for (size_t i = 0; i < count; i++) {
		bool changes = !before[i].is_named && is_taken(before, count, &before[i], before[i].name);
		longer[i] = changes ? path_name(before[i].value, identifiers, with_indexes, arena)
				    : before[i].name;
	}
	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; j < count; j++) {
			if (same_name(before[i].name, before[j].name) && !same_name(longer[i], longer[j]))
				fetches[i].name = longer[i];
		}
	}
}

void name_fetches(struct fetch *fetches, size_t count, struct arena *arena)
{
	if (!count)
		return;
	for (size_t i = 0; i < count; i++) {
		if (!fetches[i].is_named)
			fetches[i].name = path_name(fetches[i].value, 1, false, arena);
	}
	for (size_t identifiers = 2; identifiers <= LONGEST_PATH; identifiers++)
		lengthen(fetches, count, identifiers, false, arena);
	for (size_t identifiers = 1; identifiers <= LONGEST_PATH; identifiers++)
		lengthen(fetches, count, identifiers, true, arena);
	/* What still clashes is numbered. The first keeps the name, unless the user gave it to another. */
	for (size_t i = 0; i < count; i++) {
		const char *stem = fetches[i].name;
		bool yields = false;
		for (size_t j = 0; j < count && !fetches[i].is_named; j++)
			yields |= (j < i || fetches[j].is_named) && same_name(stem, fetches[j].name);
		for (size_t number = 2; yields && is_taken(fetches, count, &fetches[i], fetches[i].name);
		     number++)
			fetches[i].name = arena_format(arena, "%s_%zu", stem, number);
	}
}
