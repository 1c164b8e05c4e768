/*
 * A provider's description is constant data, but no section or exported symbol leads to it: only the code of
 * its constructor knows where it is. So the data of an object that registers providers is searched for it. A
 * description is recognised by its first event, which points back at it.
 */
#include "resolve/elf/lttng_providers.h"

#include <gelf.h>
#include <string.h>

#include "base/file.h"
#include "language/probe.h"
#include "model/lttng_abi.h"
#include "resolve/elf/dynamic.h"
#include "resolve/elf/pointers.h"

#define LEAST_SEVERE_LEVEL 14
#define LARGEST_STRUCT 256
#define LARGEST_MAJOR 255
#define NAME_LIMIT 256
#define FIELD_LIMIT 1024
/* Pointers may all lead to the same bytes, so a small file could otherwise take any time and memory. */
#define ITEM_LIMIT 4000000

#define POINTER(reader, address, type, member) \
	pointers_read(&(reader)->pointers, (address) + offsetof(struct type, member))
#define TEXT(reader, address, type, member) \
	pointers_text(&(reader)->pointers, (address) + offsetof(struct type, member))
#define COPY(reader, address, to) pointers_copy(&(reader)->pointers, address, to, sizeof(*(to)))

struct reader {
	struct pointers pointers;
	struct lttng_providers *found;
	struct arena *arena;
	struct map enums; /* from a hash of the names and the integer, to the type */
	size_t allowance;
	size_t provider_count;
};

static void reader_deinit(struct reader *reader)
{
	pointers_deinit(&reader->pointers);
	map_deinit(&reader->enums);
}

static bool afford(struct reader *reader, uint64_t count)
{
	bool can = count <= reader->allowance;
	reader->allowance = can ? reader->allowance - count : 0;
	return can;
}

static uint64_t item_at(const struct reader *reader, uint64_t array, uint64_t index)
{
	return array ? pointers_read(&reader->pointers, array + index * sizeof(uint64_t)) : 0;
}

static bool read_integer(const struct reader *reader, uint64_t address, struct type *type, bool *is_swapped)
{
	struct lttng_integer given;
	if (!COPY(reader, address, &given) || given.kind != LTTNG_INTEGER ||
	    (given.bits != 8 && given.bits != 16 && given.bits != 32 && given.bits != 64))
		return false;
	*type = (struct type){ TYPE_INTEGER, given.bits / 8, .is_signed = given.flags & LTTNG_INTEGER_SIGNED,
			       .is_hex = given.base == 16 };
	*is_swapped = (given.flags & LTTNG_INTEGER_SWAPPED) && type->size > 1;
	return true;
}

static const struct type *read_enum(struct reader *reader, uint64_t address)
{
	uint64_t names = POINTER(reader, address, lttng_enum, names);
	struct lttng_enumerators given;
	struct type type;
	bool is_swapped;
	if (!COPY(reader, names, &given) ||
	    !read_integer(reader, POINTER(reader, address, lttng_enum, integer), &type, &is_swapped))
		return NULL;
	uint64_t key = hash_number(type_hash(0, &type), names);
	if (map_get(&reader->enums, key) || !afford(reader, given.count))
		return (const struct type *)map_get(&reader->enums, key);
	struct enumerator *enumerators = arena_alloc(reader->arena, given.count, sizeof(*enumerators));
	uint64_t next = 0;
	for (uint32_t i = 0; i < given.count; i++) {
		uint64_t at = item_at(reader, POINTER(reader, names, lttng_enumerators, items), i);
		const char *name = TEXT(reader, at, lttng_enumerator, name);
		struct lttng_enumerator item;
		if (!COPY(reader, at, &item) || !name)
			return NULL;
		if (item.flags & LTTNG_ENUMERATOR_NEXT)
			item.first.value = item.last.value = next;
		next = item.last.value + 1;
		type.count += enumerator_fit(&type, name, item.first.value, item.last.value,
					     &enumerators[type.count]);
	}
	type.kind = type.count ? TYPE_ENUM : TYPE_INTEGER;
	type.enumerators = enumerators;
	map_put(&reader->enums, key, (uintptr_t)arena_copy(reader->arena, &type, 1, sizeof(type)));
	return (const struct type *)map_get(&reader->enums, key);
}

static const struct type *read_element(struct reader *reader, uint64_t address, bool is_text,
				       bool *is_swapped)
{
	struct type type;
	if (!read_integer(reader, address, &type, is_swapped) || (is_text && type.size != 1))
		return NULL;
	return is_text ? type_character() : arena_copy(reader->arena, &type, 1, sizeof(type));
}

/* Returns NULL for a type that is damaged or unknown. */
static const struct type *read_type(struct reader *reader, uint64_t address, bool *is_swapped)
{
	const struct type *element;
	struct lttng_float real;
	struct lttng_array array;
	struct lttng_sequence sequence;
	struct lttng_fixed_blob blob;
	uint32_t kind;
	switch (COPY(reader, address, &kind) ? kind : UINT32_MAX) {
	case LTTNG_INTEGER:
		/* The provider's callback turns a single integer round by itself. */
		return read_element(reader, address, false, &(bool){ false });
	case LTTNG_STRING:
		return type_string();
	case LTTNG_FLOAT: {
		uint32_t bits = COPY(reader, address, &real) ? real.exponent_bits + real.other_bits : 0;
		return bits == 32 || bits == 64 ? type_float(bits / 8) : NULL;
	}
	case LTTNG_ENUM:
		return read_enum(reader, address);
	case LTTNG_ARRAY:
		if (!COPY(reader, address, &array))
			return NULL;
		element = read_element(reader, POINTER(reader, address, lttng_array, element), array.encoding,
				       is_swapped);
		return element ? type_array(reader->arena, element, array.count) : NULL;
	case LTTNG_SEQUENCE:
		if (!COPY(reader, address, &sequence))
			return NULL;
		element = read_element(reader, POINTER(reader, address, lttng_sequence, element),
				       sequence.encoding, is_swapped);
		return element ? type_sequence(reader->arena, element) : NULL;
	case LTTNG_FIXED_BLOB:
		return COPY(reader, address, &blob) && blob.count <= UINT32_MAX
			       ? type_array(reader->arena, type_hex(1), blob.count)
			       : NULL;
	case LTTNG_VARIABLE_BLOB:
		return type_sequence(reader->arena, type_hex(1));
	default:
		return NULL;
	}
}

static bool is_name(const char *text)
{
	return text && *text && strnlen(text, NAME_LIMIT) < NAME_LIMIT;
}

/* Returns why the fields cannot be read, or NULL. */
static const char *read_fields(struct reader *reader, uint64_t class, struct provided_event *event)
{
	struct lttng_class given;
	if (!COPY(reader, class, &given))
		return "its class is in another object, or is made only when the program runs";
	if (given.field_count > FIELD_LIMIT || !afford(reader, given.field_count))
		return "it has too many fields";
	struct provided_field *fields = arena_alloc(reader->arena, given.field_count, sizeof(*fields));
	scoped(map_deinit) struct map names = { 0 };
	uint32_t offset = 0;
	event->fields = fields;
	for (size_t i = 0; i < given.field_count; i++) {
		uint64_t address = item_at(reader, POINTER(reader, class, lttng_class, fields), i);
		struct provided_field *field = &fields[event->field_count];
		struct lttng_field described;
		field->name = TEXT(reader, address, lttng_field, name);
		if (!COPY(reader, address, &described) || !is_name(field->name))
			return "its fields are made only when the program runs, or are damaged";
		if (described.flags & LTTNG_FIELD_IS_LENGTH)
			continue;
		field->type =
			read_type(reader, POINTER(reader, address, lttng_field, type), &field->is_swapped);
		if (!field->type)
			return arena_format(reader->arena, "Sonde does not know the type of its field '%s'",
					    field->name);
		field->is_recorded = !(described.flags & LTTNG_FIELD_FILTER_ONLY);
		if (map_get(&names, hash_text(field->is_recorded, field->name)))
			return arena_format(reader->arena, "it has two fields named '%s'", field->name);
		map_put(&names, hash_text(field->is_recorded, field->name), true);
		field->offset = offset;
		offset += (field->type->element ? 2 : 1) * sizeof(uint64_t);
		event->field_count++;
	}
	return NULL;
}

static void refuse(struct reader *reader, const char *name, const char *reason)
{
	const char *file = path_base_name(object_path(reader->pointers.object));
	vec_push(&reader->found->refusals,
		 (struct provider_refusal){ name,
					    arena_format(reader->arena, "cannot record %s in %s: %s",
							 name ?: "the LTTng-UST events", file, reason) });
}

static void read_event(struct reader *reader, uint64_t provider, const char *provider_name, uint32_t index)
{
	uint64_t address = item_at(reader, POINTER(reader, provider, lttng_provider, events), index);
	const char *name = TEXT(reader, address, lttng_event, name);
	if (!address || !is_name(name)) {
		refuse(reader, arena_format(reader->arena, "%s:*", provider_name), "an event is damaged");
		reader->allowance = 0;
		return;
	}
	uint64_t class = POINTER(reader, address, lttng_event, class);
	uint64_t level_pointer = POINTER(reader, address, lttng_event, level);
	uint32_t level = USUAL_LOG_LEVEL;
	COPY(reader, item_at(reader, level_pointer, 0), &level);
	struct provided_event event = { arena_format(reader->arena, "%s:%s", provider_name, name),
					strlen(provider_name),
					(uint8_t)MIN(level, LEAST_SEVERE_LEVEL),
					.provider = provider,
					.index = index,
					.callback = POINTER(reader, class, lttng_class, callback) };
	const struct object_segment *code = object_segment_at(reader->pointers.object, event.callback);
	const char *reason = read_fields(reader, class, &event);
	if (reason || !event.callback || !code || !code->is_executable)
		refuse(reader, event.name, reason ?: "its callback is not in that file");
	else
		vec_push(&reader->found->events, event);
}

static void try_provider(struct reader *reader, uint64_t address, const struct lttng_provider *given)
{
	uint64_t events = POINTER(reader, address, lttng_provider, events);
	uint64_t first = item_at(reader, events, 0);
	bool is_empty = events && !first && !given->event_count && given->major >= LTTNG_OLDEST_MAJOR;
	if (!is_empty && (!first || POINTER(reader, first, lttng_event, provider) != address))
		return;
	const char *name = TEXT(reader, address, lttng_provider, name);
	if (!is_name(name))
		return;
	reader->provider_count++;
	if (!is_empty && (given->major < LTTNG_OLDEST_MAJOR || given->major > LTTNG_NEWEST_MAJOR)) {
		refuse(reader, arena_format(reader->arena, "%s:*", name),
		       arena_format(
			       reader->arena,
			       "it has LTTng-UST's provider ABI %u.%u, and Sonde knows %d to %d; rebuild it "
			       "against sonde-lttng-ust",
			       given->major, given->minor, LTTNG_OLDEST_MAJOR, LTTNG_NEWEST_MAJOR));
		return;
	}
	for (uint32_t i = 0; i < given->event_count && afford(reader, 8); i++)
		read_event(reader, address, name, i);
}

static void search_segment(struct reader *reader, const struct object_segment *segment)
{
	struct lttng_provider given;
	for (uint64_t at = -segment->address % sizeof(uint64_t); at + sizeof(given) <= segment->file_size;
	     at += sizeof(uint64_t)) {
		memcpy(&given, segment->bytes + at, sizeof(given));
		if (given.size >= sizeof(given) && given.size <= LARGEST_STRUCT && given.major &&
		    given.major <= LARGEST_MAJOR)
			try_provider(reader, segment->address + at, &given);
	}
}

static bool has_dynamic_symbol(const struct object *object, const char *name)
{
	const struct dynamic *dynamic = object_dynamic(object);
	struct cursor strings = dynamic->strings;
	size_t size = cursor_left(&strings);
	if (!size || !memmem(cursor_take(&strings, size), size, name, strlen(name) + 1))
		return false;
	struct dynamic_symbol symbol;
	for (size_t i = 0; i < dynamic->symbol_count; i++) {
		if (dynamic_symbol_at(dynamic, i, &symbol) && !strcmp(symbol.name, name))
			return true;
	}
	return false;
}

static void read_providers(struct object *object, struct lttng_providers *found)
{
	scoped(reader_deinit) struct reader reader = {
		{ .object = object }, found, &found->arena, .allowance = ITEM_LIMIT
	};
	if (has_dynamic_symbol(object, "lttng_probe_register"))
		refuse(&reader, NULL,
		       "they are for liblttng-ust.so.0, of LTTng-UST 2.12 or earlier; rebuild them against a "
		       "later one, or against sonde-lttng-ust");
	if (!has_dynamic_symbol(object, "lttng_ust_probe_register"))
		return;
	pointers_init(&reader.pointers, object);
	GElf_Ehdr header;
	bool is_relocated = gelf_getehdr(object_elf(object), &header) && header.e_type == ET_DYN;
	size_t count;
	const struct object_segment *segments = object_segments(object, &count);
	for (size_t i = 0; i < count; i++) {
		if (segments[i].is_writable || !is_relocated)
			search_segment(&reader, &segments[i]);
	}
	if (!reader.provider_count)
		refuse(&reader, NULL,
		       "their providers have an ABI that Sonde does not know, or are made only when the "
		       "program "
		       "runs; rebuild them against sonde-lttng-ust");
	else if (!reader.allowance)
		refuse(&reader, NULL, "some of them are damaged, or there are too many");
}

static void providers_destroy(void *part)
{
	struct lttng_providers *providers = part;
	vec_deinit(&providers->events);
	vec_deinit(&providers->refusals);
	arena_deinit(&providers->arena);
	free(providers);
}

const struct lttng_providers *object_lttng_providers(struct object *object)
{
	struct lttng_providers *providers = object_part(object, OBJECT_PART_LTTNG_PROVIDERS);
	if (providers)
		return providers;
	providers = xalloc(1, sizeof(*providers));
	read_providers(object, providers);
	object_set_part(object, OBJECT_PART_LTTNG_PROVIDERS, providers, providers_destroy);
	return providers;
}
