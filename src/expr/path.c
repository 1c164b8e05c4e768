/*
 * Compiles a path such as `order->sizes[2]:u8`. The source gives its root, and each accessor then leads from
 * one value to the next.
 */
#include <string.h>

#include "expr/compiler.h"
#include "model/context.h"

static struct error *needs_program(const struct expression *expression)
{
	return error_new(ERROR_USAGE,
			 "'%.*s' needs the running program's memory or registers, which only a probe can "
			 "read; name a field or a context instead",
			 SPELLED(expression));
}

struct error *compile_context(struct compiler *compiler, const char *name, struct value *value)
{
	const struct context *context;
	TRY(context_find(name, &context));
	struct arena *arena = compiler->arena;
	struct op op = { OP_CONTEXT, .index = context->kind };
	struct source_type type = { SOURCE_INTEGER, context->size, .is_signed = context->is_signed,
				    .name = "integer" };
	if (context->size) {
		*value = value_of_word(arena, source_type_new(arena, type), op, NULL);
		return NULL;
	}
	static const struct source_type text = { SOURCE_ARRAY,	   CONTEXT_NAME_SIZE,
						 .is_text = true,  .count = CONTEXT_NAME_SIZE,
						 .name = "string", .target = &source_character };
	struct piece memory = { PIECE_MEMORY, .program = program_of_op(arena, op),
				.trust = { 0, CONTEXT_NAME_SIZE } };
	*value = (struct value){ &text, .location = location_of_piece(arena, memory) };
	return NULL;
}

struct error *compile_kept(struct compiler *compiler, op_list *ops)
{
	size_t index = 0;
	while (index < compiler->kept_count &&
	       (compiler->kept[index].count != ops->count ||
		memcmp(compiler->kept[index].ops, ops->items, ops->count * sizeof(struct op)) != 0))
		index++;
	if (index == OP_KEPT_LIMIT)
		return error_new(ERROR_USAGE,
				 "more than %d values of the entry are needed at the exit; use fewer",
				 OP_KEPT_LIMIT);
	if (index == compiler->kept_count)
		compiler->kept[compiler->kept_count++] = ops_finish(ops, compiler->arena);
	ops->count = 0;
	ops_add(ops, OP_KEPT, .index = (uint32_t)index);
	return NULL;
}

/* Keeps a pointer from a call's entry, if what it points at is to be read at the exit. */
static struct error *before_following(struct compiler *compiler, struct value *value)
{
	if (!compiler->follows_at_exit || value->moment != MOMENT_SITE ||
	    !source_type_is_integral(value->type) || value_status(value) != VALUE_OK)
		return NULL;
	scoped_vec op_list ops = { 0 };
	value_push_integer(value, &ops);
	TRY(compile_kept(compiler, &ops));
	*value = value_of_word(compiler->arena, value->type, ops.items[0], "kept from the entry");
	value->moment = MOMENT_EXIT;
	return NULL;
}

struct error *compile_target(struct compiler *compiler, struct value *value)
{
	TRY(before_following(compiler, value));
	value_follow(value, source_type_target(value->type), 0, compiler->arena);
	return NULL;
}

struct error *compile_whole(struct compiler *compiler, struct value *value)
{
	if (value->type->kind == SOURCE_REFERENCE)
		TRY(compile_target(compiler, value));
	return value->type->is_text ? before_following(compiler, value) : NULL;
}

/* Whether the accessor stays inside the value, and so works on a copy of it. */
static bool stays_within(const struct expression *accessor, const struct value *value)
{
	const struct source_type *type = value->type;
	if (accessor->kind == EXPRESSION_INDEX)
		return !type->is_incomplete || value->length.count;
	if (accessor->kind != EXPRESSION_CAST || accessor->cast.count)
		return accessor->kind == EXPRESSION_MEMBER;
	if (accessor->cast.kind == CAST_STRING)
		return type->is_text;
	return !type->is_text && (source_type_is_integral(type) || type->kind == SOURCE_FLOAT);
}

static struct error *apply(struct compiler *compiler, const struct expression *accessor, struct value *value)
{
	enum expression_kind kind = accessor->kind;
	if (!compiler->source->has_memory && !stays_within(accessor, value))
		return kind != EXPRESSION_INDEX ? needs_program(accessor)
						: error_new(ERROR_USAGE,
							    "'%.*s' is not an array of known length; compare "
							    "a string with a pattern",
							    SPELLED(accessor->left));
	/* +OFFSET() takes a reference as the address that it is. */
	if (value->type->kind == SOURCE_REFERENCE && kind != EXPRESSION_OFFSET)
		TRY(compile_target(compiler, value));
	if (kind == EXPRESSION_CAST ? accessor->cast.count : kind != EXPRESSION_ADDRESS)
		TRY(before_following(compiler, value));
	if (kind == EXPRESSION_CAST)
		return value_cast(value, accessor, compiler->arena);
	if (compiler->source->enter && (kind == EXPRESSION_MEMBER || kind == EXPRESSION_INDEX))
		return compiler->source->enter(compiler, accessor, value);
	TRY(value_access(value, accessor, compiler->arena));
	compiler->lacks_address |= kind == EXPRESSION_ADDRESS && value_status(value) != VALUE_OK;
	return NULL;
}

static struct error *compile_path(struct compiler *compiler, const struct expression *path,
				  const struct expression *next, struct value *value)
{
	bool is_in_event = path->kind == EXPRESSION_CONTEXT || expression_field_name(path, compiler->arena);
	if (!path->left)
		return is_in_event || compiler->source->has_memory
			       ? compiler->source->find(compiler, path, next, value)
			       : needs_program(path);
	TRY(compile_path(compiler, path->left, path, value));
	return apply(compiler, path, value);
}

struct error *compile_value(struct compiler *compiler, const struct expression *expression,
			    struct value *value)
{
	TRY(compile_path(compiler, expression, NULL, value));
	return compile_whole(compiler, value);
}
