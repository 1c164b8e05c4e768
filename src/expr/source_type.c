#include "expr/source_type.h"

const struct source_type source_untyped_memory = { SOURCE_BYTES, .size = 8, .is_signed = true,
						   .name = "untyped memory" };
const struct source_type source_character = { SOURCE_INTEGER, .size = 1, .is_signed = true,
					      .is_character = true, .name = "char" };
const struct source_type source_text_pointer = { SOURCE_POINTER,   .size = 8,
						 .is_hex = true,   .is_text = true,
						 .name = "string", .target = &source_character };
const struct source_type source_open_text = { SOURCE_ARRAY, .is_text = true, .is_incomplete = true,
					      .name = "string", .target = &source_character };

const struct source_type *source_type_target(const struct source_type *type)
{
	return type->target ?: type->reader->read_target(type);
}

const struct source_member *source_type_members(const struct source_type *type, size_t *count)
{
	if (!type->members && type->reader && type->kind == SOURCE_STRUCT)
		type->reader->read_members((struct source_type *)type);
	*count = type->member_count;
	return type->members;
}

const struct library_type *source_type_library(const struct source_type *type)
{
	if (!type->library && !type->knows_library && type->kind == SOURCE_STRUCT && type->reader &&
	    type->reader->read_library) {
		((struct source_type *)type)->knows_library = true;
		type->reader->read_library((struct source_type *)type);
	}
	return type->library;
}

const char *source_type_name(const struct source_type *type)
{
	if (!type->name)
		((struct source_type *)type)->name = type->reader->read_name(type);
	return type->name;
}

const struct type *source_type_recorded(const struct source_type *type)
{
	if (!type->recorded && type->kind == SOURCE_ENUM)
		((struct source_type *)type)->recorded = type->reader->read_enumerators(type);
	if (type->recorded)
		return type->recorded;
	if (type->guess)
		return type_guessed(type->guess);
	return type->is_hex ? type_hex((uint32_t)type->size)
			    : type_integer((uint32_t)type->size, type->is_signed);
}

void source_type_make_array(struct source_type *type, const struct source_type *element, uint64_t count)
{
	type->kind = SOURCE_ARRAY;
	type->target = element;
	uint64_t stride = source_type_stride(type);
	type->is_text = (element->is_character || element->is_wide_character) && !type->is_vector &&
			stride == 8 * element->size;
	type->is_incomplete = !count || (element->is_incomplete && !element->library) ||
			      count > 8 * LARGEST_TYPE / MAX(stride, 8);
	type->count = type->is_incomplete ? 0 : count;
	/* It ends with its last element, which is packed into bits if the stride is shorter than a number. */
	uint64_t last = source_type_is_integral(element) ? MIN(stride, 8 * element->size) : 8 * element->size;
	type->size = type->count ? ((type->count - 1) * stride + last + 7) / 8 : 0;
}

const struct source_type *source_type_pointer(struct arena *arena, const struct source_type *target)
{
	struct source_type pointer = { SOURCE_POINTER, .size = 8, .is_hex = true, .target = target };
	pointer.is_text = target->is_character || target->is_wide_character;
	pointer.name = arena_format(arena, "%s *", source_type_name(target));
	return source_type_new(arena, pointer);
}

const struct source_type *source_type_integer(struct arena *arena, uint32_t size, bool is_signed)
{
	const char *name = arena_format(arena, "%c%u", is_signed ? 's' : 'u', 8 * size);
	return source_type_new(arena, (struct source_type){ SOURCE_INTEGER, size, is_signed, .name = name });
}

struct source_type source_type_open_array(struct arena *arena, const struct source_type *element)
{
	return (struct source_type){ SOURCE_ARRAY, .is_incomplete = true, .target = element,
				     .name = arena_format(arena, "%s[]", source_type_name(element)) };
}

const struct source_type *source_type_of_recorded(const struct type *type, struct arena *arena)
{
	static const enum source_kind kinds[] = { [TYPE_INTEGER] = SOURCE_INTEGER,
						  [TYPE_BOOL] = SOURCE_BOOL,
						  [TYPE_ENUM] = SOURCE_ENUM,
						  [TYPE_FLOAT] = SOURCE_FLOAT };
	if (type->kind == TYPE_OPTIONAL)
		return source_type_of_recorded(type->element, arena);
	if (type->kind == TYPE_STRING)
		return &source_open_text;
	struct source_type made = { SOURCE_OPAQUE,
				    type->size,
				    type->is_signed,
				    .is_character = type->is_text,
				    .name = type->element ? "array" : "number",
				    .recorded = type };
	if (type->element)
		source_type_make_array(&made, source_type_of_recorded(type->element, arena), type->count);
	else if (type->kind < COUNT_OF(kinds))
		made.kind = kinds[type->kind];
	return source_type_new(arena, made);
}
