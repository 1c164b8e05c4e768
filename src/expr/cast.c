/*
 * VALUE:TYPE. A number is converted. Memory, an array or a struct is read in place as the TYPE. For a string
 * or an array TYPE, a pointer or a word is followed first.
 */
#include <inttypes.h>

#include "expr/value.h"

static const struct source_type *element_type(struct cast cast, struct arena *arena)
{
	if (cast.kind == CAST_STRING)
		return &source_text_pointer;
	struct source_type type = { cast.kind == CAST_FLOAT ? SOURCE_FLOAT : SOURCE_INTEGER,
				    .size = cast.size, .is_signed = cast.kind == CAST_SIGNED,
				    .is_hex = cast.kind == CAST_HEX };
	type.name = arena_format(arena, "%c%u", "usxf"[cast.kind], 8 * cast.size);
	return source_type_new(arena, type);
}

static struct error *mismatch(const struct value *value, const struct expression *node, const char *why)
{
	return error_new(ERROR_USAGE, "cannot read '%.*s': '%.*s' has the type '%s', %s", SPELLED(node),
			 SPELLED(node->left), source_type_name(value->type), why);
}

static bool holds_address(const struct value *value)
{
	return source_type_is_integral(value->type) && value->type->size == 8 &&
	       value->type->kind != SOURCE_BYTES;
}

static bool is_read_in_place(const struct source_type *type)
{
	return type->kind == SOURCE_BYTES || type->kind == SOURCE_ARRAY || type->kind == SOURCE_STRUCT;
}

static struct error *reinterpret(struct value *value, const struct expression *node,
				 const struct source_type *type)
{
	int64_t offset;
	bool is_open = value->type->is_incomplete ||
		       (value->type->kind == SOURCE_BYTES && value_memory(value, &offset));
	if (!is_open && type->size > value->type->size)
		return mismatch(value, node, "which is smaller than that");
	value->type = type;
	return NULL;
}

static struct error *cast_to_array(struct value *value, const struct expression *node, struct arena *arena)
{
	const struct source_type *element = element_type(node->cast, arena);
	struct source_type array = { SOURCE_ARRAY, .size = element->size * node->cast.count,
				     .count = node->cast.count, .target = element };
	array.name = arena_format(arena, "%s[%" PRIu64 "]", element->name, array.count);
	if (is_read_in_place(value->type))
		return reinterpret(value, node, source_type_new(arena, array));
	if (!holds_address(value))
		return mismatch(value, node, "which is neither a pointer nor an array");
	value_follow(value, source_type_new(arena, array), 0, arena);
	return NULL;
}

static struct error *cast_to_string(struct value *value, const struct expression *node, struct arena *arena)
{
	const struct source_type *type = value->type;
	struct source_type text = source_open_text;
	if (type->is_text)
		return NULL;
	if (holds_address(value)) {
		value->type = &source_text_pointer;
		return NULL;
	}
	if (type->kind == SOURCE_ARRAY && source_type_stride(type) == 8) {
		text.is_incomplete = type->is_incomplete;
		text.size = text.count = type->size;
	} else if (type->kind != SOURCE_BYTES && type->size != 1) {
		return mismatch(value, node, "which is neither a pointer nor an array of bytes");
	}
	value->type = source_type_new(arena, text);
	return NULL;
}

static void become_word(struct value *value, const struct source_type *type, const op_list *ops,
			struct arena *arena)
{
	struct piece word = { PIECE_WORD, .program = ops_finish(ops, arena),
			      .text = location_text(value->location, arena) };
	*value = (struct value){ type, location_of_piece(arena, word), .moment = value->moment };
}

static struct error *cast_float(struct value *value, const struct expression *node,
				const struct source_type *type, struct arena *arena)
{
	scoped_vec op_list ops = { 0 };
	if (type->kind == SOURCE_FLOAT && type->size == 8) {
		value_push_double(value, &ops);
		become_word(value, type, &ops, arena);
	} else if (type->size == value->type->size && (type->kind == SOURCE_FLOAT || type->is_hex)) {
		value->type = type;
	} else {
		return mismatch(value, node, "so use f64, or no type");
	}
	return NULL;
}

struct error *value_cast(struct value *value, const struct expression *node, struct arena *arena)
{
	if (value->type->is_big_endian && value->type->size > 1 && value->type->size <= 8) {
		scoped_vec op_list ops = { 0 };
		struct source_type native = *value->type;
		native.is_big_endian = false;
		value_push_integer(value, &ops);
		become_word(value, source_type_new(arena, native), &ops, arena);
	}
	if (node->cast.count)
		return cast_to_array(value, node, arena);
	if (node->cast.kind == CAST_STRING)
		return cast_to_string(value, node, arena);
	const struct source_type *type = element_type(node->cast, arena);
	if (value->type->kind == SOURCE_FLOAT)
		return cast_float(value, node, type, arena);
	if (is_read_in_place(value->type))
		return reinterpret(value, node, type);
	if (!source_type_is_integral(value->type) ||
	    (type->kind == SOURCE_FLOAT && value->type->kind != SOURCE_WORD))
		return mismatch(value, node, "which cannot be converted to that");
	if (type->size <= value->type->size && !value->bit_size) {
		value->type = type;
		return NULL;
	}
	scoped_vec op_list ops = { 0 };
	value_push_integer(value, &ops);
	become_word(value, type, &ops, arena);
	return NULL;
}
