#include "resolve/elf/declared.h"

#include <gelf.h>
#include <sonde/tracepoint-abi.h>

#include "arch/abi.h"
#include "resolve/elf/dynamic.h"
#include "resolve/elf/sections.h"

#define FIELD_LIMIT 1024

/* The pointers in an object's data, as the loader would leave them at the address that it was linked for. */
struct pointers {
	const struct object *object;
	struct map relocated; /* by the pointer's own address */
};

static void pointers_init(struct pointers *pointers, const struct object *object)
{
	const struct dynamic *dynamic = object_dynamic(object);
	struct cursor relocations = dynamic->relocations;
	*pointers = (struct pointers){ .object = object };
	for (Elf64_Rela relocation; cursor_read(&relocations, &relocation, sizeof(relocation));) {
		struct dynamic_symbol symbol = { 0 };
		enum abi_relocation kind = native_abi.relocation_kind(ELF64_R_TYPE(relocation.r_info));
		bool is_own = kind == ABI_RELOCATION_RELATIVE ||
			      (kind == ABI_RELOCATION_POINTER &&
			       dynamic_symbol_at(dynamic, ELF64_R_SYM(relocation.r_info), &symbol) &&
			       symbol.entry.st_shndx != SHN_UNDEF);
		uint64_t value = symbol.entry.st_value + (uint64_t)relocation.r_addend;
		if (is_own && value)
			map_put(&pointers->relocated, relocation.r_offset, value);
	}
}

static void pointers_deinit(struct pointers *pointers)
{
	map_deinit(&pointers->relocated);
}

/* Returns 0 if the pointer is not in the file, or points into another object. With packed relocations, and
 * with none, its value is in place. */
static uint64_t pointers_read(const struct pointers *pointers, uint64_t place)
{
	struct cursor cursor = object_bytes_from(pointers->object, place);
	return map_get(&pointers->relocated, place) ?: cursor_unsigned(&cursor, sizeof(uint64_t));
}

static const char *text_at(const struct pointers *pointers, uint64_t place)
{
	uint64_t address = pointers_read(pointers, place);
	struct cursor cursor = object_bytes_from(pointers->object, address);
	return address ? cursor_string(&cursor) : NULL;
}

/* Copies a struct out of the file. Its pointers are not relocated, so read those with pointers_read(). */
static bool copy_from(const struct pointers *pointers, uint64_t address, void *to, size_t size)
{
	struct cursor cursor = object_bytes_from(pointers->object, address);
	return address && cursor_read(&cursor, to, size);
}

static bool read_field(const struct pointers *pointers, uint64_t address, struct declared_field *field)
{
	struct sonde_field given;
	if (!copy_from(pointers, address, &given, sizeof(given)))
		return false;
	*field = (struct declared_field){
		text_at(pointers, address + offsetof(struct sonde_field, name)), given.shape, given.flags,
		pointers_read(pointers, address + offsetof(struct sonde_field, enumerators))
	};
	return field->name && field->shape <= SONDE_SHAPE_SEQUENCE;
}

static bool read_event(const struct pointers *pointers, uint64_t address, struct arena *arena,
		       struct declared_event *event)
{
	struct sonde_event given;
	if (!copy_from(pointers, address, &given, sizeof(given)) || given.abi != SONDE_TRACEPOINT_ABI ||
	    given.level > SONDE_LEVEL_DEBUG || given.field_count > FIELD_LIMIT)
		return false;
	const char *provider = text_at(pointers, address + offsetof(struct sonde_event, provider));
	const char *name = text_at(pointers, address + offsetof(struct sonde_event, name));
	if (!provider || !name)
		return false;
	struct declared_field *fields = arena_alloc(arena, given.field_count, sizeof(*fields));
	*event = (struct declared_event){ arena_format(arena, "%s:%s", provider, name),
					  text_at(pointers, address + offsetof(struct sonde_event, format)),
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

size_t declared_events_read(struct object *object, struct arena *arena, declared_list *events)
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
	vec_sort(events, compare_events);
	vec_drop_repeats(events, compare_events);
	return unsound;
}
