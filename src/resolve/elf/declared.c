#include "resolve/elf/declared.h"

#include <gelf.h>
#include <sonde/tracepoint-abi.h>

#include "resolve/elf/lttng_providers.h"
#include "resolve/elf/pointers.h"
#include "resolve/elf/sections.h"

#define FIELD_LIMIT 1024

static bool read_field(const struct pointers *pointers, uint64_t address, struct declared_field *field)
{
	struct sonde_field given;
	if (!pointers_copy(pointers, address, &given, sizeof(given)))
		return false;
	*field = (struct declared_field){
		pointers_text(pointers, address + offsetof(struct sonde_field, name)), given.shape,
		given.flags, pointers_read(pointers, address + offsetof(struct sonde_field, enumerators))
	};
	return field->name && field->shape <= SONDE_SHAPE_SEQUENCE;
}

static bool read_event(const struct pointers *pointers, uint64_t address, struct arena *arena,
		       struct declared_event *event)
{
	struct sonde_event given;
	if (!pointers_copy(pointers, address, &given, sizeof(given)) || given.abi != SONDE_TRACEPOINT_ABI ||
	    given.level > SONDE_LEVEL_DEBUG || given.field_count > FIELD_LIMIT)
		return false;
	const char *provider = pointers_text(pointers, address + offsetof(struct sonde_event, provider));
	const char *name = pointers_text(pointers, address + offsetof(struct sonde_event, name));
	if (!provider || !name)
		return false;
	struct declared_field *fields = arena_alloc(arena, given.field_count, sizeof(*fields));
	*event = (struct declared_event){ arena_format(arena, "%s:%s", provider, name),
					  pointers_text(pointers,
							address + offsetof(struct sonde_event, format)),
					  (uint8_t)given.level, fields, given.field_count };
	uint64_t table = pointers_read(pointers, address + offsetof(struct sonde_event, fields));
	for (size_t i = 0; i < event->field_count; i++) {
		if (!table || !read_field(pointers, table + i * sizeof(struct sonde_field), &fields[i]))
			return false;
	}
	return true;
}

static int compare_events(const void *first, const void *second)
{
	const struct declared_event *a = first;
	const struct declared_event *b = second;
	int order = strcmp(a->name, b->name) ?: COMPARE(a->log_level, b->log_level) ?: COMPARE(!a->format, !b->format)
		    ?: strcmp(a->format ?: "", b->format ?: "") ?: COMPARE(a->field_count, b->field_count);
	for (size_t i = 0; !order && i < a->field_count; i++) {
		const struct declared_field *x = &a->fields[i];
		const struct declared_field *y = &b->fields[i];
		order = strcmp(x->name, y->name) ?: COMPARE(x->shape, y->shape) ?: COMPARE(x->flags, y->flags) ?: COMPARE(x->is_enum, y->is_enum);
	}
	return order;
}

static size_t read_section(struct object *object, struct arena *arena, declared_list *events)
{
	GElf_Shdr header;
	Elf_Scn *section = section_named(object_elf(object), SONDE_EVENT_SECTION);
	if (!gelf_getshdr(section, &header))
		return 0;
	scoped(pointers_deinit) struct pointers pointers;
	scoped(map_deinit) struct map seen = { 0 };
	struct cursor bytes = section_bytes(section);
	size_t unsound = 0;
	pointers_init(&pointers, object);
	for (uint64_t place = header.sh_addr; cursor_take(&bytes, sizeof(uint64_t));
	     place += sizeof(uint64_t)) {
		uint64_t address = pointers_read(&pointers, place);
		struct declared_event event;
		if (!address || map_get(&seen, address))
			continue;
		map_put(&seen, address, true);
		if (read_event(&pointers, address, arena, &event))
			vec_push(events, event);
		else
			unsound++;
	}
	return unsound;
}

static struct declared_field declare_provided(const struct provided_field *field)
{
	const struct type *type = field->type;
	const struct type *element = type->element ?: type;
	return (struct declared_field){ field->name,
					type->kind == TYPE_STRING     ? SONDE_SHAPE_STRING
					: type->kind == TYPE_ARRAY    ? SONDE_SHAPE_ARRAY
					: type->kind == TYPE_SEQUENCE ? SONDE_SHAPE_SEQUENCE
								      : SONDE_SHAPE_SCALAR,
					(element->is_text ? SONDE_FIELD_TEXT : 0) |
						(element->kind == TYPE_FLOAT ? SONDE_FIELD_FLOAT : 0) |
						(field->is_recorded ? 0 : SONDE_FIELD_FILTER_ONLY),
					element->kind == TYPE_ENUM };
}

size_t declared_events_read(struct object *object, struct arena *arena, declared_list *events)
{
	size_t unsound = read_section(object, arena, events);
	vec_for_each(event, &object_lttng_providers(object)->events) {
		struct declared_field *fields = arena_alloc(arena, event->field_count, sizeof(*fields));
		for (size_t i = 0; i < event->field_count; i++)
			fields[i] = declare_provided(&event->fields[i]);
		vec_push(events, (struct declared_event){ event->name, NULL, event->log_level, fields,
							  event->field_count });
	}
	vec_sort(events, compare_events);
	vec_drop_repeats(events, compare_events);
	return unsound;
}
