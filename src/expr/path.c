/*
 * Compiles a path such as `order->sizes[2]:u8`. The source gives its root, and each accessor then leads from
 * one value to the next.
 */
#include <string.h>

#include "expr/library.h"
#include "expr/operand.h"
#include "model/context.h"

/* A computed value may be read more than once, so nesting could multiply its ops without end. */
#define COMPUTED_OP_LIMIT 65536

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
	if (context->is_backtrace)
		return error_new(ERROR_USAGE,
				 "a filter cannot test a backtrace; it can test the caller's name, as in "
				 "$caller == \"parse_*\"");
	struct arena *arena = compiler->arena;
	struct op op = { OP_CONTEXT, .index = context->kind, .value = context->variant };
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

struct error *compile_kept_value(struct compiler *compiler, struct value *value)
{
	struct arena *arena = compiler->arena;
	scoped_vec op_list ops = { 0 };
	int64_t offset;
	const struct piece *memory = value_memory(value, &offset);
	struct piece kept = { PIECE_MISSING, .status = value_status(value) ?: VALUE_UNSUPPORTED };
	bool is_word = source_type_is_integral(value->type);
	if (value_status(value) == VALUE_OK && (is_word || memory)) {
		if (is_word)
			value_push_integer(value, &ops);
		else
			piece_push_address(memory, offset, 0, &ops);
		TRY(compile_kept(compiler, &ops));
		kept = (struct piece){ is_word ? PIECE_WORD : PIECE_MEMORY,
				       .program = ops_finish(&ops, arena), .text = "kept from the entry" };
	}
	ops.count = 0;
	ops_append(&ops, value->length);
	if (ops.count)
		TRY(compile_kept(compiler, &ops));
	*value = (struct value){ value->type, location_of_piece(arena, kept), .moment = MOMENT_EXIT,
				 .length = ops_finish(&ops, arena), .hole_finder = value->exit_hole_finder };
	return NULL;
}

/* Keeps a pointer from a call's entry, if what it points at is to be read at the exit. */
static struct error *before_following(struct compiler *compiler, struct value *value)
{
	if (!compiler->follows_at_exit || value->moment != MOMENT_SITE ||
	    !source_type_is_integral(value->type) || value_status(value) != VALUE_OK)
		return NULL;
	return compile_kept_value(compiler, value);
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
	TRY(compile_look_through_whole(compiler, value));
	return value->type->is_text ? before_following(compiler, value) : NULL;
}

/*
 * Compiles an operand inside a path. If it can never be read, neither can the path, and whoever asked for
 * that decides what follows.
 */
static struct error *compile_inner(struct compiler *compiler, const struct expression *expression,
				   bool is_count, struct operand *operand)
{
	const struct expression *unreadable = compiler->unreadable;
	TRY((is_count ? operand_compile_count : operand_compile)(compiler, expression, operand));
	compiler->unreadable = unreadable;
	if (operand->ops.count > COMPUTED_OP_LIMIT)
		return error_new(ERROR_USAGE, "'%.*s' is too complex; simplify it", SPELLED(expression));
	return NULL;
}

struct error *compile_count(struct compiler *compiler, const struct expression *expression,
			    struct program *count)
{
	scoped_operand operand = { 0 };
	TRY(compile_inner(compiler, expression, true, &operand));
	*count = ops_finish(&operand.ops, compiler->arena);
	return NULL;
}

struct error *compile_count_of(struct compiler *compiler, const struct expression *expression,
			       struct value *value, struct program *count)
{
	scoped_operand operand = { 0 };
	TRY(compile_inner(compiler, expression, true, &operand));
	if (operand.moment == MOMENT_EXIT && value->moment == MOMENT_SITE)
		TRY(compile_kept_value(compiler, value));
	if (operand.moment == MOMENT_SITE && value->moment == MOMENT_EXIT)
		TRY(compile_kept(compiler, &operand.ops));
	value->moment = MAX(value->moment, operand.moment);
	*count = ops_finish(&operand.ops, compiler->arena);
	return NULL;
}

/* A literal, or an operator with its operands, at the start of a path. */
static struct error *compile_computed(struct compiler *compiler, const struct expression *expression,
				      struct value *value)
{
	struct arena *arena = compiler->arena;
	scoped_operand operand = { 0 };
	TRY(compile_inner(compiler, expression, false, &operand));
	if (operand.kind == OPERAND_PATTERN)
		return error_new(ERROR_USAGE, "the string %.*s can only be compared", SPELLED(expression));
	struct cast integer = promoted_together(operand.promoted, operand.promoted);
	const struct source_type *type = operand.type;
	if (!type && (operand.kind == OPERAND_FLOAT || operand.is_truth))
		type = c_type_standard(operand.is_truth ? "bool" : "double", arena);
	struct piece word = { PIECE_WORD, .program = ops_finish(&operand.ops, arena) };
	*value =
		(struct value){ type ?: source_type_integer(arena, integer.size, integer.kind == CAST_SIGNED),
				location_of_piece(arena, word), .moment = operand.moment };
	return NULL;
}

/* Adds ops that fail unless the call has returned, since only then is memory as the call leaves it. */
static struct program only_after_return(struct program program, struct arena *arena)
{
	scoped_vec op_list ops = { 0 };
	ops_append(&ops, program);
	if (ops.count) {
		ops_add(&ops, OP_DURATION);
		ops_add(&ops, OP_DROP);
	}
	return ops_finish(&ops, arena);
}

static struct error *compile_at_exit(struct compiler *compiler, const struct expression *node,
				     struct value *value)
{
	struct arena *arena = compiler->arena;
	if (!compiler->has_exit)
		return error_new(
			ERROR_USAGE,
			"%.*s is only known when a function returns; use --function, or SYMBOL%%return",
			SPELLED(node));
	bool followed = compiler->follows_at_exit;
	compiler->follows_at_exit = true;
	struct error *error = compile_value(compiler, node->left, value);
	compiler->follows_at_exit = followed;
	TRY(error);
	if (value->moment == MOMENT_SITE && value_status(value) == VALUE_OK)
		return error_new(ERROR_USAGE,
				 "'%.*s' ends with its call, and cannot be read at the exit; $exit() takes a "
				 "global, or "
				 "what a parameter points to",
				 SPELLED(node->left));
	struct piece *pieces =
		arena_copy(arena, value->location.pieces, value->location.count, sizeof(*pieces));
	for (size_t i = 0; i < value->location.count; i++)
		pieces[i].program = only_after_return(pieces[i].program, arena);
	value->location.pieces = pieces;
	value->length = only_after_return(value->length, arena);
	value->moment = MOMENT_EXIT;
	return NULL;
}

static struct error *apply_count(struct compiler *compiler, const struct expression *cast,
				 struct source_type array, struct value *value)
{
	struct program count;
	TRY(before_following(compiler, value));
	TRY(compile_count_of(compiler, cast->right, value, &count));
	return value_cast_to_sequence(value, cast, source_type_new(compiler->arena, array), count,
				      compiler->arena);
}

static struct error *apply_computed_type(struct compiler *compiler, const struct expression *node,
					 struct value *value)
{
	struct source_type array =
		source_type_open_array(compiler->arena, cast_element_type(node->cast, compiler->arena));
	if (node->cast.kind >= CAST_TEXT) {
		array.is_text = true;
		array.role = node->cast.kind == CAST_TEXT ? BYTE_OF_TEXT : BYTE_OF_DATA;
		array.name = node->cast.kind == CAST_TEXT ? "text" : "bytes";
	}
	return apply_count(compiler, node, array, value);
}

static struct error *apply_c_cast(struct compiler *compiler, const struct expression *node,
				  struct value *value)
{
	struct arena *arena = compiler->arena;
	const struct source_type *type = c_type_standard(node->text, arena);
	if (!type && compiler->source->find_type)
		type = compiler->source->find_type(compiler, node->text);
	if (!type)
		return error_new(ERROR_USAGE, "cannot read '%.*s': there is no type '%s' %s", SPELLED(node),
				 node->text,
				 compiler->source->find_type ? "in the debug information"
							     : "here; only C's own types are known");
	for (int64_t i = 0; i < node->number; i++)
		type = source_type_pointer(arena, type);
	if (!node->right)
		return value_convert(value, node, type, arena);
	struct source_type array = source_type_open_array(arena, type);
	array.is_text = type->is_character || type->is_wide_character;
	return apply_count(compiler, node, array, value);
}

/* Gives an event's string the length that a computed index or count is checked against. */
static void bound_text(struct value *value, struct arena *arena)
{
	if (!value->type->is_text || !value->type->is_incomplete || value->length.count)
		return;
	scoped_vec op_list ops = { 0 };
	uint8_t flags = value_push_text(value, &ops);
	ops_add(&ops, OP_TEXT_LENGTH, .flags = flags);
	value->length = ops_finish(&ops, arena);
}

/* Whether the accessor stays inside the value, and so works on a copy of it. */
static bool stays_within(const struct expression *accessor, const struct value *value)
{
	const struct source_type *type = value->type;
	bool has_bound = !type->is_incomplete || value->length.count;
	bool is_number = !type->is_text && (source_type_is_integral(type) || type->kind == SOURCE_FLOAT);
	switch (accessor->kind) {
	case EXPRESSION_INDEX:
		return has_bound;
	case EXPRESSION_C_CAST:
		return is_number && !accessor->number && !accessor->right;
	case EXPRESSION_CAST:
		if (accessor->cast.count)
			return accessor->cast.kind >= CAST_TEXT && type->kind == SOURCE_ARRAY && has_bound;
		return accessor->cast.kind == CAST_STRING ? type->is_text : is_number;
	default:
		return accessor->kind == EXPRESSION_MEMBER || accessor->kind == EXPRESSION_LENGTH;
	}
}

static struct error *apply(struct compiler *compiler, const struct expression *accessor, struct value *value)
{
	enum expression_kind kind = accessor->kind;
	if (!compiler->source->has_memory && accessor->right)
		bound_text(value, compiler->arena);
	if (!compiler->source->has_memory && !stays_within(accessor, value))
		return kind != EXPRESSION_INDEX ? needs_program(accessor)
						: error_new(ERROR_USAGE,
							    "'%.*s' is not an array of known length; compare "
							    "a string with a pattern",
							    SPELLED(accessor->left));
	/* +OFFSET() takes a reference as the address that it is. */
	if (value->type->kind == SOURCE_REFERENCE && kind != EXPRESSION_OFFSET)
		TRY(compile_target(compiler, value));
	bool is_done;
	TRY(compile_look_through(compiler, accessor, value, &is_done));
	if (is_done)
		return NULL;
	if (kind == EXPRESSION_C_CAST)
		return apply_c_cast(compiler, accessor, value);
	if (kind == EXPRESSION_CAST && accessor->right)
		return apply_computed_type(compiler, accessor, value);
	if (kind == EXPRESSION_CAST ? accessor->cast.count : kind != EXPRESSION_ADDRESS)
		TRY(before_following(compiler, value));
	if (kind == EXPRESSION_CAST)
		return value_cast(value, accessor, compiler->arena);
	if (kind == EXPRESSION_LENGTH)
		return value_measure(value, accessor, compiler->arena);
	if (compiler->source->enter && !value->type->is_text &&
	    (kind == EXPRESSION_MEMBER || kind == EXPRESSION_INDEX))
		return compiler->source->enter(compiler, accessor, value);
	if (kind == EXPRESSION_INDEX && accessor->right) {
		struct program index;
		TRY(compile_count_of(compiler, accessor->right, value, &index));
		return value_index(value, accessor, index, compiler->arena);
	}
	TRY(value_access(value, accessor, compiler->arena));
	compiler->lacks_address |= kind == EXPRESSION_ADDRESS && value_status(value) != VALUE_OK;
	return NULL;
}

static struct error *compile_path(struct compiler *compiler, const struct expression *path,
				  const struct expression *next, struct value *value)
{
	if (!expression_is_value(path))
		return compile_computed(compiler, path, value);
	if (path->kind == EXPRESSION_AT_EXIT)
		return compile_at_exit(compiler, path, value);
	if (expression_is_stack(path) && compiler->source->match_caller)
		return error_new(
			ERROR_USAGE,
			"'%.*s' can only be a fetch by itself; a filter can test the caller's name, as in "
			"$caller == \"parse_*\"",
			SPELLED(path));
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
