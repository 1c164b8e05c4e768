/* Parses a registry's entries. They come from the traced program, so every offset and size is checked. */
#include "session/programs/offering.h"

#include "base/cursor.h"
#include "base/map.h"
#include "model/registry.h"

#define LEAST_SEVERE_LEVEL 14
#define FIELD_LIMIT 1024
#define ARRAY_LIMIT (1 << 18)

struct entry_reader {
	const uint8_t *bytes;
	size_t size;
	struct arena *arena;
	/* Offsets may all name the same bytes, so a small entry could otherwise take any amount of memory. */
	size_t allowance;
	size_t enumerator_size;
	bool failed;
};

static struct cursor cursor_at(const struct entry_reader *reader, uint32_t offset)
{
	struct cursor cursor = cursor_over(reader->bytes, reader->size);
	cursor_take(&cursor, offset);
	return cursor;
}

/* Reads the part that is known of an element, which a later library may have made longer. */
static bool read_known(struct cursor *cursor, void *to, size_t known, size_t stored)
{
	return stored >= known && cursor_read(cursor, to, known) && cursor_take(cursor, stored - known);
}

static bool afford(struct entry_reader *reader, size_t size)
{
	reader->failed |= size > reader->allowance;
	reader->allowance -= reader->failed ? 0 : size;
	return !reader->failed;
}

static const char *read_text(struct entry_reader *reader, uint32_t offset)
{
	struct cursor cursor = cursor_at(reader, offset);
	const char *text = offset && !reader->failed ? cursor_string(&cursor) : NULL;
	reader->failed |= !text;
	return text && afford(reader, strlen(text) + 1) ? arena_strdup(reader->arena, text) : "";
}

static void read_enumerators(struct entry_reader *reader, const struct registry_field *field,
			     struct type *type)
{
	if (!afford(reader, field->enumerator_count * sizeof(struct registry_enumerator)))
		return;
	struct enumerator *enumerators =
		arena_alloc(reader->arena, field->enumerator_count, sizeof(*enumerators));
	struct cursor cursor = cursor_at(reader, field->enumerators);
	for (size_t i = 0; i < field->enumerator_count; i++) {
		struct registry_enumerator given = { 0 };
		reader->failed |= !read_known(&cursor, &given, sizeof(given), reader->enumerator_size);
		const char *name = read_text(reader, given.name);
		type->count += enumerator_fit(type, name, given.first, given.last, &enumerators[type->count]);
	}
	type->kind = type->count ? TYPE_ENUM : TYPE_INTEGER;
	type->enumerators = enumerators;
}

static const struct type *read_element(struct entry_reader *reader, const struct registry_field *field)
{
	uint32_t size = field->element_size;
	bool is_float = field->flags & REGISTRY_FLOAT;
	if (size != 4 && size != 8 && (is_float || (size != 1 && size != 2)))
		return NULL;
	if (is_float)
		return type_float(size);
	if ((field->flags & REGISTRY_TEXT) && size == 1 && field->shape != REGISTRY_SCALAR)
		return type_character();
	struct type type = { TYPE_INTEGER, size, .is_signed = field->flags & REGISTRY_SIGNED,
			     .is_hex = field->flags & REGISTRY_HEX };
	if (field->enumerator_count)
		read_enumerators(reader, field, &type);
	return arena_copy(reader->arena, &type, 1, sizeof(type));
}

static const struct type *read_type(struct entry_reader *reader, const struct registry_field *field)
{
	if (field->shape == REGISTRY_STRING)
		return type_string();
	const struct type *element = read_element(reader, field);
	if (!element || field->shape == REGISTRY_SCALAR)
		return element;
	if (field->shape == REGISTRY_ARRAY && field->count <= ARRAY_LIMIT)
		return type_array(reader->arena, element, field->count);
	return field->shape == REGISTRY_SEQUENCE ? type_sequence(reader->arena, element) : NULL;
}

bool offered_event_read(const uint8_t *entry, size_t size, struct arena *arena, struct offered_event *event)
{
	struct entry_reader reader = { entry, size, arena, .allowance = 4 * size };
	struct cursor cursor = cursor_over(entry, size);
	struct registry_entry head;
	if (!cursor_read(&cursor, &head, sizeof(head)) || head.level > LEAST_SEVERE_LEVEL ||
	    head.head_size < sizeof(head) || head.field_count > FIELD_LIMIT ||
	    !afford(&reader, head.field_count * sizeof(struct registry_field)))
		return false;
	reader.enumerator_size = head.enumerator_size;
	struct offered_field *fields = arena_alloc(arena, head.field_count, sizeof(*fields));
	*event = (struct offered_event){ read_text(&reader, head.name), NULL, (uint8_t)head.level, fields,
					 head.field_count };
	if (head.format)
		event->format = read_text(&reader, head.format);
	scoped(map_deinit) struct map names = { 0 };
	cursor = cursor_at(&reader, head.fields);
	for (struct offered_field *field = fields; field < fields + head.field_count; field++) {
		struct registry_field given;
		if (!read_known(&cursor, &given, sizeof(given), head.field_size))
			return false;
		*field = (struct offered_field){ read_text(&reader, given.name), read_type(&reader, &given),
						 !(given.flags & REGISTRY_FILTER_ONLY) };
		uint64_t key = hash_text(field->is_recorded, field->name);
		if (!field->type || !*field->name || map_get(&names, key))
			return false;
		map_put(&names, key, true);
	}
	return !reader.failed && *event->name;
}

struct event_description offered_event_describe(const struct offered_event *event, struct arena *arena)
{
	struct field *fields = arena_alloc(arena, event->field_count, sizeof(*fields));
	struct event_description description = { .name = event->name,
						 .fields = fields,
						 .has_log_level = true,
						 .log_level = event->log_level,
						 .format = event->format };
	for (const struct offered_field *field = event->fields; field < event->fields + event->field_count;
	     field++) {
		if (field->is_recorded)
			fields[description.field_count++] = (struct field){ field->name, field->type };
	}
	return description;
}
