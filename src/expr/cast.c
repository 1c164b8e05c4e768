/*
 * VALUE:TYPE. A number is converted. Memory, an array or a struct is read in place as the TYPE. For a string
 * or an array TYPE, a pointer or a word is followed first.
 */
#include <inttypes.h>

#include "expr/value.h"

const struct source_type *cast_element_type(struct cast cast, struct arena *arena)
{
	if (cast.kind == CAST_STRING)
		return &source_text_pointer;
	if (cast.kind >= CAST_TEXT)
		return cast.kind == CAST_TEXT ? &source_character : source_type_integer(arena, 1, false);
	struct source_type type = { cast.kind == CAST_FLOAT ? SOURCE_FLOAT : SOURCE_INTEGER,
				    .size = cast.size, .is_signed = cast.kind == CAST_SIGNED,
				    .is_hex = cast.kind == CAST_HEX };
	type.name = arena_format(arena, "%c%u", "usxf"[cast.kind], 8 * cast.size);
	return source_type_new(arena, type);
}

struct error *value_mismatch(const struct value *value, const struct expression *node, const char *why)
{
	return error_new(ERROR_USAGE, "cannot read '%.*s': '%.*s' has the type '%s', %s", SPELLED(node),
			 SPELLED(node->left), source_type_name(value->type), why);
}

static bool holds_address(const struct value *value)
{
	return source_type_is_integral(value->type) && value->type->size == 8 &&
	       value->type->kind != SOURCE_BYTES;
}

bool value_is_read_in_place(const struct value *value)
{
	const struct source_type *type = value->type;
	return type->kind == SOURCE_BYTES || type->kind == SOURCE_ARRAY || type->kind == SOURCE_STRUCT;
}

struct error *value_reinterpret(struct value *value, const struct expression *node,
				const struct source_type *type, struct arena *arena)
{
	int64_t offset;
	bool is_open = value->type->is_incomplete ||
		       (value->type->kind == SOURCE_BYTES && value_memory(value, &offset));
	if (!is_open && type->size > value->type->size)
		return value_mismatch(value, node, "which is smaller than that");
	if (value->length.count && type->size)
		value_require_element(
			value, (int64_t)((8 * type->size - 1) / MAX(source_type_stride(value->type), 1)),
			arena);
	value->length = (struct program){ 0 };
	value->type = type;
	return NULL;
}

static struct error *cast_to_array(struct value *value, const struct expression *node, struct arena *arena)
{
	const struct source_type *element = cast_element_type(node->cast, arena);
	struct source_type array = { SOURCE_ARRAY, .size = element->size * node->cast.count,
				     .count = node->cast.count, .target = element };
	array.name = arena_format(arena, "%s[%" PRIu64 "]", element->name, array.count);
	if (value_is_read_in_place(value))
		return value_reinterpret(value, node, source_type_new(arena, array), arena);
	if (!holds_address(value))
		return value_mismatch(value, node, "which is neither a pointer nor an array");
	value_follow(value, source_type_new(arena, array), 0, arena);
	return NULL;
}

static struct error *cast_to_string(struct value *value, const struct expression *node, struct arena *arena)
{
	const struct source_type *type = value->type;
	struct source_type text = source_open_text;
	if (type->is_text && !type->role)
		return NULL;
	if (holds_address(value)) {
		value->type = &source_text_pointer;
		return NULL;
	}
	if (type->kind == SOURCE_ARRAY && source_type_stride(type) == 8) {
		text.is_incomplete = type->is_incomplete;
		text.size = text.count = type->size;
	} else if (type->kind != SOURCE_BYTES && type->size != 1) {
		return value_mismatch(value, node, "which is neither a pointer nor an array of bytes");
	}
	value->type = source_type_new(arena, text);
	return NULL;
}

static struct error *cast_float(struct value *value, const struct expression *node,
				const struct source_type *type, struct arena *arena)
{
	scoped_vec op_list ops = { 0 };
	if (type->kind == SOURCE_FLOAT && type->size == 8) {
		value_push_double(value, &ops);
		value_become_word(value, type, &ops, arena);
	} else if (type->size == value->type->size && (type->kind == SOURCE_FLOAT || type->is_hex)) {
		value->type = type;
	} else {
		return value_mismatch(value, node, "so use f64, or no type");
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
		value_become_word(value, source_type_new(arena, native), &ops, arena);
	}
	if (node->cast.count)
		return cast_to_array(value, node, arena);
	if (node->cast.kind == CAST_STRING)
		return cast_to_string(value, node, arena);
	const struct source_type *type = cast_element_type(node->cast, arena);
	if (value->type->kind == SOURCE_FLOAT)
		return cast_float(value, node, type, arena);
	if (value_is_read_in_place(value))
		return value_reinterpret(value, node, type, arena);
	if (!source_type_is_integral(value->type) ||
	    (type->kind == SOURCE_FLOAT && value->type->kind != SOURCE_WORD))
		return value_mismatch(value, node, "which cannot be converted to that");
	if (type->size <= value->type->size && !value->bit_size) {
		value->type = type;
		return NULL;
	}
	scoped_vec op_list ops = { 0 };
	value_push_integer(value, &ops);
	value_become_word(value, type, &ops, arena);
	return NULL;
}
