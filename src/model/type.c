#include "model/type.h"

#include "base/map.h"

#define EACH_SIZE(...)                                                                              \
	{                                                                                           \
		{ .size = 1, __VA_ARGS__ }, { .size = 2, __VA_ARGS__ }, { .size = 4, __VA_ARGS__ }, \
			{ .size = 8, __VA_ARGS__ },                                                 \
	}

const struct type *type_integer(uint32_t size, bool is_signed)
{
	static const struct type types[2][4] = { EACH_SIZE(.kind = TYPE_INTEGER),
						 EACH_SIZE(.kind = TYPE_INTEGER, .is_signed = true) };
	return &types[is_signed][__builtin_ctz(size)];
}

const struct type *type_hex(uint32_t size)
{
	static const struct type types[] = EACH_SIZE(.kind = TYPE_INTEGER, .is_hex = true);
	return &types[__builtin_ctz(size)];
}

const struct type *type_guessed(enum width_guess guess)
{
	static const struct type types[WIDTH_GUESS_COUNT] = {
		{ TYPE_INTEGER, 8, true, .guess = WIDTH_KNOWN },
		{ TYPE_INTEGER, 8, true, .guess = WIDTH_MAYBE_INT },
		{ TYPE_INTEGER, 8, true, .guess = WIDTH_LIKELY_INT },
		{ TYPE_INTEGER, 8, true, .guess = WIDTH_LIKELY_BYTE },
	};
	return &types[guess];
}

const struct type *type_float(uint32_t size)
{
	static const struct type types[] = { { .kind = TYPE_FLOAT, .size = 4 },
					     { .kind = TYPE_FLOAT, .size = 8 } };
	return &types[size == 8];
}

const struct type *type_bool(void)
{
	static const struct type type = { .kind = TYPE_BOOL, .size = 1 };
	return &type;
}

const struct type *type_character(void)
{
	static const struct type type = {
		.kind = TYPE_INTEGER, .size = 1, .is_signed = true, .is_text = true
	};
	return &type;
}

const struct type *type_byte(enum byte_role role)
{
	static const struct type types[] = { { TYPE_INTEGER, 1, .role = BYTE_NUMBER },
					     { TYPE_INTEGER, 1, .role = BYTE_OF_TEXT },
					     { TYPE_INTEGER, 1, .role = BYTE_OF_DATA } };
	return &types[role];
}

const struct type *type_string(void)
{
	static const struct type type = { .kind = TYPE_STRING };
	return &type;
}

const struct type *type_call_end(void)
{
	static const struct enumerator names[] = {
		{ "return", .value = CALL_RETURNED },
		{ "unwound", .value = CALL_UNWOUND },
		{ "tail_call", .value = CALL_TAIL_CALLED },
		{ "unpaired", .value = CALL_UNPAIRED },
	};
	static const struct type type = {
		.kind = TYPE_ENUM, .size = 1, .count = COUNT_OF(names), .enumerators = names
	};
	return &type;
}

const struct type *type_array(struct arena *arena, const struct type *element, size_t count)
{
	struct type type = { .kind = TYPE_ARRAY, .element = element, .count = count };
	return arena_copy(arena, &type, 1, sizeof(type));
}

const struct type *type_sequence(struct arena *arena, const struct type *element)
{
	struct type type = { .kind = TYPE_SEQUENCE, .element = element };
	return arena_copy(arena, &type, 1, sizeof(type));
}

const struct type *type_list(struct arena *arena, const struct type *element)
{
	struct type type = { .kind = TYPE_SEQUENCE, .hides_count = true, .element = element };
	return arena_copy(arena, &type, 1, sizeof(type));
}

const struct type *type_optional(struct arena *arena, const struct type *element)
{
	struct type type = { .kind = TYPE_OPTIONAL, .element = element };
	return arena_copy(arena, &type, 1, sizeof(type));
}

const struct field *fields_without_options(struct arena *arena, const struct field *fields, size_t count)
{
	struct field *plain = arena_copy(arena, fields, count, sizeof(*fields));
	for (size_t i = 0; i < count; i++)
		plain[i].type = type_without_options(arena, fields[i].type);
	return plain;
}

const struct type *type_without_options(struct arena *arena, const struct type *type)
{
	if (type->kind == TYPE_OPTIONAL)
		return type_without_options(arena, type->element);
	if (type->kind == TYPE_ARRAY)
		return type_array(arena, type_without_options(arena, type->element), type->count);
	if (type->kind == TYPE_SEQUENCE)
		return (type->hides_count ? type_list
					  : type_sequence)(arena, type_without_options(arena, type->element));
	if (!type_has_members(type))
		return type;
	struct type *plain = arena_copy(arena, type, 1, sizeof(*type));
	plain->members = fields_without_options(arena, type->members, type->count);
	return plain;
}

static const struct field *copy_fields(struct arena *arena, const struct field *fields, size_t count);

static const struct type *copy_type(struct arena *arena, const struct type *type)
{
	struct type *copy = arena_copy(arena, type, 1, sizeof(*type));
	if (type->element)
		copy->element = copy_type(arena, type->element);
	if (type_has_members(type))
		copy->members = copy_fields(arena, type->members, type->count);
	if (type->kind != TYPE_ENUM)
		return copy;
	struct enumerator *enumerators =
		arena_copy(arena, type->enumerators, type->count, sizeof(*enumerators));
	for (size_t i = 0; i < type->count; i++)
		enumerators[i].name = arena_strdup(arena, enumerators[i].name);
	copy->enumerators = enumerators;
	return copy;
}

static const struct field *copy_fields(struct arena *arena, const struct field *fields, size_t count)
{
	struct field *copy = arena_alloc(arena, count, sizeof(*copy));
	for (size_t i = 0; i < count; i++)
		copy[i] = (struct field){ arena_strdup(arena, fields[i].name),
					  copy_type(arena, fields[i].type) };
	return copy;
}

struct event_description *event_description_copy(struct arena *arena, const struct event_description *event)
{
	struct event_description *copy = arena_copy(arena, event, 1, sizeof(*event));
	copy->name = arena_strdup(arena, event->name);
	copy->context = copy_fields(arena, event->context, event->context_count);
	copy->fields = copy_fields(arena, event->fields, event->field_count);
	copy->format = event->format ? arena_strdup(arena, event->format) : NULL;
	copy->count_note = event->count_note ? arena_strdup(arena, event->count_note) : NULL;
	return copy;
}

size_t type_fixed_size(const struct type *type)
{
	size_t size = 0;
	switch (type->kind) {
	case TYPE_STRING:
	case TYPE_OPTIONAL:
	case TYPE_SEQUENCE:
	case TYPE_VARIANT:
		return SIZE_MAX;
	case TYPE_ARRAY:
		size = type_fixed_size(type->element);
		return size == SIZE_MAX ? size : size * type->count;
	case TYPE_STRUCT:
		for (size_t i = 0; i < type->count; i++) {
			size_t member = type_fixed_size(type->members[i].type);
			if (member == SIZE_MAX)
				return SIZE_MAX;
			size += member;
		}
		return size;
	default:
		return type->size;
	}
}

static uint64_t fields_hash(uint64_t seed, const struct field *fields, size_t count)
{
	uint64_t hash = hash_number(seed, count);
	for (size_t i = 0; i < count; i++)
		hash = type_hash(hash_text(hash, fields[i].name), fields[i].type);
	return hash;
}

uint64_t type_hash(uint64_t seed, const struct type *type)
{
	uint64_t traits[] = { type->kind,  type->size,	type->is_signed, type->is_hex,	   type->is_text,
			      type->count, type->guess, type->role,	 type->hides_count };
	uint64_t hash = hash_bytes(seed, traits, sizeof(traits));
	if (type_has_members(type))
		return fields_hash(hash, type->members, type->count);
	for (size_t i = 0; type->kind == TYPE_ENUM && i < type->count; i++) {
		const struct enumerator *enumerator = &type->enumerators[i];
		hash = hash_number(hash_text(hash, enumerator->name), enumerator->value);
		hash = hash_number(hash, enumerator->span);
	}
	return type->element ? type_hash(hash, type->element) : hash;
}

uint64_t event_description_hash(const struct event_description *event)
{
	uint64_t hash = fields_hash(hash_text(0, event->name), event->context, event->context_count);
	hash = hash_number(hash, event->has_log_level ? event->log_level + 1 : 0);
	hash = hash_number(hash, event->entry_field_count);
	if (event->format)
		hash = hash_text(hash, event->format);
	if (event->count_note)
		hash = hash_text(hash, event->count_note);
	return fields_hash(hash, event->fields, event->field_count);
}

const char *value_status_name(enum value_status status)
{
	static const char *const names[VALUE_STATUS_COUNT] = {
		[VALUE_OK] = "ok",
		[VALUE_TRUNCATED] = "truncated",
		[VALUE_BAD_ADDRESS] = "bad address",
		[VALUE_OPTIMIZED_OUT] = "optimized out",
		[VALUE_NOT_IN_SCOPE] = "not in scope",
		[VALUE_UNSUPPORTED] = "unsupported",
		[VALUE_UNWOUND] = "unwound",
		[VALUE_TAIL_CALL] = "tail call",
		[VALUE_FORBIDDEN] = "forbidden by seccomp",
		[VALUE_NOT_ALLOCATED] = "not allocated",
		[VALUE_UNPAIRED] = "unpaired",
		[VALUE_NOT_ASSIGNED] = "not yet assigned",
		[VALUE_NOT_STORED] = "not yet stored",
		[VALUE_OUT_OF_BOUNDS] = "out of bounds",
		[VALUE_BAD_LENGTH] = "bad length",
		[VALUE_DIVISION_BY_ZERO] = "division by zero",
		[VALUE_EMPTY] = "empty",
		[VALUE_NOT_HELD] = "not held",
		[VALUE_DESTROYED] = "destroyed",
	};
	return names[status];
}

static bool holds_address(const struct type *type);

static bool any_holds_address(const struct field *fields, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (holds_address(fields[i].type))
			return true;
	}
	return false;
}

static bool holds_address(const struct type *type)
{
	if (type_has_members(type))
		return any_holds_address(type->members, type->count);
	return type->element ? holds_address(type->element) : type->is_hex && type->size == sizeof(uint64_t);
}

bool event_description_has_address(const struct event_description *event)
{
	return event && (any_holds_address(event->context, event->context_count) ||
			 any_holds_address(event->fields, event->field_count));
}

bool enumerator_fit(const struct type *integer, const char *name, uint64_t first, uint64_t last,
		    struct enumerator *fitted)
{
	uint64_t highest = UINT64_MAX >> (64 - 8 * integer->size);
	uint64_t bias = integer->is_signed ? highest / 2 + 1 : 0;
	uint64_t end = MIN(last + bias, highest);
	*fitted = (struct enumerator){ name, first, end - (first + bias) };
	return first + bias <= end;
}
