/* (C_TYPE)VALUE. It means what it does in C, and in C++ for pointers to classes that have bases. */
#include <string.h>

#include "expr/value.h"

/* How many bases are searched; damaged types may have cycles. */
#define VISIT_LIMIT 1024

/* Integers whose words may come in any order: "long unsigned int". */
static bool read_keywords(const char *name, struct source_type *type)
{
	static const struct {
		const char *word;
		uint32_t size;
	} words[] = { { "unsigned", 0 }, { "signed", 0 }, { "int", 0 },
		      { "char", 1 },	 { "short", 2 },  { "long", 8 } };
	*type = (struct source_type){ SOURCE_INTEGER, 4, true, .is_character = !strcmp(name, "char") };
	for (size_t length; *name; name += length + (name[length] == ' ')) {
		size_t i = 0;
		length = strcspn(name, " ");
		while (strlen(words[i].word) != length || strncmp(words[i].word, name, length) != 0) {
			if (++i == COUNT_OF(words))
				return false;
		}
		type->is_signed &= i != 0;
		type->size = words[i].size ?: type->size;
	}
	return true;
}

const struct source_type *c_type_standard(const char *name, struct arena *arena)
{
	static const struct source_type types[] = {
		{ SOURCE_VOID, .name = "void" },
		{ SOURCE_BOOL, 1, .name = "bool" },
		{ SOURCE_BOOL, 1, .name = "_Bool" },
		{ SOURCE_FLOAT, 4, true, .name = "float" },
		{ SOURCE_FLOAT, 8, true, .name = "double" },
		{ SOURCE_INTEGER, 1, true, .name = "int8_t" },
		{ SOURCE_INTEGER, 2, true, .name = "int16_t" },
		{ SOURCE_INTEGER, 4, true, .name = "int32_t" },
		{ SOURCE_INTEGER, 8, true, .name = "int64_t" },
		{ SOURCE_INTEGER, 8, true, .name = "intptr_t" },
		{ SOURCE_INTEGER, 8, true, .name = "ssize_t" },
		{ SOURCE_INTEGER, 1, .name = "uint8_t" },
		{ SOURCE_INTEGER, 2, .name = "uint16_t" },
		{ SOURCE_INTEGER, 4, .name = "uint32_t" },
		{ SOURCE_INTEGER, 8, .name = "uint64_t" },
		{ SOURCE_INTEGER, 8, .name = "uintptr_t" },
		{ SOURCE_INTEGER, 8, .name = "size_t" },
		{ SOURCE_INTEGER, 4, true, .is_wide_character = true, .name = "wchar_t" },
		{ SOURCE_INTEGER, 2, .is_wide_character = true, .name = "char16_t" },
		{ SOURCE_INTEGER, 4, .is_wide_character = true, .name = "char32_t" },
	};
	for (size_t i = 0; i < COUNT_OF(types); i++) {
		if (!strcmp(types[i].name, name))
			return &types[i];
	}
	struct source_type integer;
	if (!read_keywords(name, &integer))
		return NULL;
	integer.name = name;
	return source_type_new(arena, integer);
}

struct base_search {
	const struct source_type *wanted;
	size_t visited;
	size_t count;
	int64_t offset;
	bool is_virtual;
};

static void find_base(struct base_search *search, const struct source_type *type, int64_t offset,
		      bool is_virtual)
{
	size_t count;
	const struct source_member *members = source_type_members(type, &count);
	for (size_t i = 0; i < count; i++) {
		if (!members[i].is_base || ++search->visited > VISIT_LIMIT)
			continue;
		int64_t start = offset_sum(offset, (int64_t)(members[i].bit_offset / 8));
		if (!strcmp(source_type_name(members[i].type), source_type_name(search->wanted))) {
			search->count++;
			search->offset = start;
			search->is_virtual |= is_virtual || members[i].vtable_slot;
		}
		find_base(search, members[i].type, start, is_virtual || members[i].vtable_slot);
	}
}

/* How far a pointer moves when it is cast between a class and its base; 0 for any other types. */
static struct error *class_distance(const struct value *value, const struct expression *node,
				    const struct source_type *to, int64_t *distance)
{
	const struct source_type *from = source_type_target(value->type);
	struct base_search up = { .wanted = to };
	struct base_search down = { .wanted = from };
	if (from->kind == SOURCE_STRUCT && to->kind == SOURCE_STRUCT) {
		find_base(&up, from, 0, false);
		find_base(&down, to, 0, false);
	}
	*distance = offset_sum(up.offset, -down.offset);
	if (up.is_virtual || down.is_virtual || up.count + down.count > 1)
		return value_mismatch(
			value, node,
			"and the base is virtual or ambiguous; name a member as BASE::member, or "
			"cast to void * first to keep the address");
	return NULL;
}

static struct error *convert_to_pointer(struct value *value, const struct expression *node,
					const struct source_type *type, struct arena *arena)
{
	int64_t distance = 0;
	if (value->type->kind == SOURCE_POINTER)
		TRY(class_distance(value, node, source_type_target(type), &distance));
	if (!distance && value->type->size == 8 && !value->bit_size && !value->type->is_big_endian) {
		value->type = type;
		return NULL;
	}
	scoped_vec op_list ops = { 0 };
	value_push_integer(value, &ops);
	if (distance) {
		ops_add(&ops, OP_PICK);
		size_t if_null = ops_open(&ops, OP_SKIP_IF_ZERO);
		ops_apply_constant(&ops, OP_ADD, distance);
		ops_close(&ops, if_null);
	}
	value_become_word(value, type, &ops, arena);
	return NULL;
}

struct error *value_convert(struct value *value, const struct expression *node,
			    const struct source_type *type, struct arena *arena)
{
	bool is_number = source_type_is_integral(type) || type->kind == SOURCE_FLOAT;
	bool is_double = type->kind == SOURCE_FLOAT && type->size == 8;
	if (value_is_read_in_place(value) && (!is_number || value->type->kind == SOURCE_BYTES))
		return value_reinterpret(value, node, type, arena);
	if (value->type->kind == SOURCE_ARRAY)
		value_decay(value, arena);
	scoped_vec op_list ops = { 0 };
	if (value->type->kind == SOURCE_FLOAT && type->kind == SOURCE_FLOAT &&
	    value->type->size == type->size)
		return NULL;
	if (value->type->kind == SOURCE_FLOAT && is_double) {
		value_push_double(value, &ops);
	} else if (value->type->kind == SOURCE_FLOAT || (type->kind == SOURCE_FLOAT && !is_double)) {
		return value_mismatch(value, node,
				      "and of the casts with floats only that to double is supported");
	} else if (!is_number || !source_type_is_integral(value->type)) {
		return value_mismatch(value, node,
				      "which cannot be converted to that; cast a pointer instead");
	} else if (type->kind == SOURCE_POINTER) {
		return convert_to_pointer(value, node, type, arena);
	} else {
		value_push_integer(value, &ops);
		if (is_double)
			ops_add(&ops, OP_FLOAT_FROM_INTEGER, .flags = value->type->is_signed ? OP_SIGNED : 0);
		for (int i = 0; type->kind == SOURCE_BOOL && i < 2; i++)
			ops_add(&ops, OP_IS_ZERO);
	}
	value_become_word(value, type, &ops, arena);
	return NULL;
}
