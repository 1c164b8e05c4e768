/*
 * In a trace of Sonde's, the notes name the functions. In one of LTTng's, the events of its state dump and of
 * lttng_ust_lib say where each file is loaded. The fast helper's exits have no address, so for those each
 * thread's open calls are kept.
 */
#include "analyze/instrumented.h"

#include <inttypes.h>

#include "analyze/class_table.h"
#include "analyze/symbols.h"
#include "analyze/values.h"
#include "base/file.h"
#include "base/text.h"
#include "resolve/elf/names.h"

#define PROVIDER "lttng_ust_cyg_profile"
#define DEPTH_LIMIT 100000

enum meaning {
	MEANS_NOTHING,
	MEANS_ENTRY,
	MEANS_EXIT,
	MEANS_LOAD,
	MEANS_BUILD_ID,
	MEANS_UNLOAD,
};

struct class_note {
	enum meaning meaning;
	const struct ctf_event_class *entry; /* of the same provider; either may be NULL */
	const struct ctf_event_class *exit;
};

struct loaded {
	uint64_t start;
	uint64_t size;
	uint64_t bias;
	struct ctf_object file;
};

typedef VEC(struct loaded) loaded_list;
typedef VEC(uint64_t) address_stack;

struct instrumented {
	struct class_table classes;
	struct symbols symbols;
	struct map processes;  /* a loaded_list for each */
	struct map threads;    /* an address_stack for each */
	struct map by_address; /* the two classes of each function that was met since the last load */
	struct map by_name;
	struct ctf_event renamed;
};

static enum meaning meaning_of(const char *name)
{
	const char *event = strchr(name, ':') ?: "";
	if (starts_with(name, PROVIDER ":") || starts_with(name, PROVIDER "_fast:"))
		return !strcmp(event, ":func_entry")  ? MEANS_ENTRY
		       : !strcmp(event, ":func_exit") ? MEANS_EXIT
						      : MEANS_NOTHING;
	if (!starts_with(name, "lttng_ust_statedump:") && !starts_with(name, "lttng_ust_lib:"))
		return MEANS_NOTHING;
	return !strcmp(event, ":bin_info") || !strcmp(event, ":load") ? MEANS_LOAD
	       : !strcmp(event, ":build_id")			      ? MEANS_BUILD_ID
	       : !strcmp(event, ":unload")			      ? MEANS_UNLOAD
								      : MEANS_NOTHING;
}

struct instrumented *instrumented_create(const struct ctf_reader *reader)
{
	ctf_for_each_trace(trace, reader) {
		vec_for_each(class, &trace->metadata.events) {
			if (meaning_of((*class)->name) == MEANS_ENTRY)
				return xalloc(1, sizeof(struct instrumented));
		}
	}
	return NULL;
}

void instrumented_destroy(struct instrumented *instrumented)
{
	if (!instrumented)
		return;
	map_for_each(entry, &instrumented->processes)
		vec_deinit((loaded_list *)entry->value);
	map_for_each(entry, &instrumented->threads)
		vec_deinit((address_stack *)entry->value);
	map_deinit(&instrumented->processes);
	map_deinit(&instrumented->threads);
	map_deinit(&instrumented->by_address);
	map_deinit(&instrumented->by_name);
	symbols_deinit(&instrumented->symbols);
	class_table_deinit(&instrumented->classes);
	free(instrumented);
}

/* Returns the list that the map has for the key, which is made empty if it has none. */
static void *list_for(struct instrumented *instrumented, struct map *map, uint64_t key, size_t size)
{
	if (!map_get(map, key))
		map_put(map, key, (uintptr_t)arena_alloc(&instrumented->classes.arena, 1, size));
	return (void *)map_get(map, key);
}

/* A rotation starts a new trace in the middle of a process, so the host and not the trace says which it is.
 */
static uint64_t process_of(const struct ctf_event *event)
{
	return hash_text(event->pid, event->trace->metadata.hostname ?: "");
}

static uint64_t number_named(const struct ctf_event *event, const char *name, uint64_t otherwise)
{
	const struct ctf_value *value = value_named(event->fields, name);
	return value && ctf_kind_is_integer(value->field->kind) ? value->number : otherwise;
}

static const char *build_id_in(const struct ctf_event *event, struct arena *arena)
{
	const struct ctf_value *bytes = value_named(event->fields, "build_id");
	scoped(buffer_deinit) struct buffer digits = { 0 };
	for (size_t i = 0; bytes && i < (value_is_text(bytes) ? bytes->size : bytes->span - 1); i++)
		buffer_format(
			&digits, "%02x",
			(uint8_t)(value_is_text(bytes) ? (uint64_t)bytes->text[i] : bytes[1 + i].number));
	return arena_strdup(arena, buffer_text(&digits));
}

static void follow_loads(struct instrumented *instrumented, const struct ctf_event *event,
			 enum meaning meaning)
{
	struct arena *arena = &instrumented->classes.arena;
	loaded_list *list =
		list_for(instrumented, &instrumented->processes, process_of(event), sizeof(*list));
	const struct ctf_value *path = value_named(event->fields, "path");
	struct loaded loaded = { number_named(event, "baddr", 0), .size = number_named(event, "memsz", 0) };
	map_deinit(&instrumented->by_address);
	if (meaning == MEANS_BUILD_ID) {
		if (list->count && vec_last(list)->start == loaded.start)
			vec_last(list)->file.build_id = build_id_in(event, arena);
		return;
	}
	/* With no pids, what another process has at the same address does not replace this. */
	if (meaning == MEANS_UNLOAD || event->pid != CTF_UNKNOWN)
		vec_remove_if(each, list,
			      each->start - loaded.start <= loaded.size - !!loaded.size ||
				      loaded.start - each->start < each->size);
	if (meaning == MEANS_LOAD && path && value_is_text(path)) {
		loaded.bias = number_named(event, "is_pic", true) ? loaded.start : 0;
		loaded.file = (struct ctf_object){ .build_id = "",
						   .path = arena_strndup(arena, path->text, path->size) };
		vec_push(list, loaded);
	}
}

/* Returns NULL unless all that may be loaded at the address is one file. */
static const struct loaded *loaded_at(const loaded_list *list, uint64_t address)
{
	const struct loaded *found = NULL;
	vec_for_each(each, list) {
		if (address - each->start >= each->size)
			continue;
		if (found &&
		    (found->bias != each->bias || strcmp(found->file.build_id, each->file.build_id) != 0))
			return NULL;
		found = each;
	}
	return found;
}

static char *name_at(struct instrumented *instrumented, const struct ctf_event *event, uint64_t address)
{
	struct address_space space = address_space_of(&instrumented->symbols, event);
	const char *noted = symbols_look_up(&space, address);
	const loaded_list *list = (const loaded_list *)map_get(&instrumented->processes, process_of(event));
	const struct loaded *loaded = list ? loaded_at(list, address) : NULL;
	if (noted || !loaded)
		return noted ? xstrdup(noted) : xformat("0x%" PRIx64, address);
	uint64_t start;
	scoped_free char *symbol = object_files_symbol_at(&instrumented->symbols.files, &loaded->file,
							  address - loaded->bias, &start);
	return symbol ? name_for_people(symbol)
		      : xformat("%s+0x%" PRIx64, path_base_name(loaded->file.path), address - loaded->bias);
}

/* Returns the classes of the function's entry and exit. Both are declared at once, so that they are paired.
 */
static const struct ctf_event_class **classes_for(struct instrumented *instrumented,
						  const struct ctf_event *event,
						  const struct class_note *note, uint64_t address)
{
	struct address_space space = address_space_of(&instrumented->symbols, event);
	uint64_t key = hash_number(hash_number(symbols_era(&space), (uintptr_t)note->entry), address);
	const struct ctf_event_class **classes = (void *)map_get(&instrumented->by_address, key);
	if (classes)
		return classes;
	scoped_free char *name = name_at(instrumented, event, address);
	classes = list_for(instrumented, &instrumented->by_name, hash_text((uintptr_t)note->entry, name),
			   2 * sizeof(void *));
	for (int is_exit = 0; is_exit < 2; is_exit++) {
		const struct ctf_event_class *model = is_exit ? note->exit : note->entry;
		scoped_free char *full = xformat("%s_%s", name, is_exit ? "exit" : "entry");
		if (model && !classes[is_exit])
			classes[is_exit] = ctf_metadata_rename((struct ctf_metadata *)&event->trace->metadata,
							       model, full);
	}
	map_put(&instrumented->by_address, key, (uintptr_t)classes);
	return classes;
}

static const struct class_note *add_note(struct instrumented *instrumented, const struct ctf_event *event)
{
	struct ctf_metadata *metadata = (struct ctf_metadata *)&event->trace->metadata;
	struct class_note *note = class_table_add(&instrumented->classes, event, sizeof(*note));
	const char *name = event->class->name;
	note->meaning = meaning_of(name);
	for (size_t i = 0;
	     (note->meaning == MEANS_ENTRY || note->meaning == MEANS_EXIT) && i < metadata->events.count;
	     i++) {
		struct ctf_event_class *class = metadata->events.items[i];
		if (class->stream_id == event->class->stream_id &&
		    !strncmp(class->name, name, strcspn(name, ":") + 1) && meaning_of(class->name) &&
		    !error_drop(ctf_lay_out_event(metadata, class)))
			*(meaning_of(class->name) == MEANS_ENTRY ? &note->entry : &note->exit) = class;
	}
	/* A copy stands in for this very class, since fields are known by their place in it. */
	if (note->meaning == MEANS_ENTRY || note->meaning == MEANS_EXIT)
		note->meaning = event->class == note->entry || event->class == note->exit ? note->meaning
											  : MEANS_NOTHING;
	return note;
}

/* Returns the address of the function that the event enters or leaves, or 0 if that is not known. */
static uint64_t address_of(struct instrumented *instrumented, const struct ctf_event *event, bool is_entry)
{
	uint64_t address = number_named(event, "addr", 0);
	if (event->tid == CTF_UNKNOWN || value_named(event->fields, "call_site"))
		return address;
	address_stack *stack = list_for(instrumented, &instrumented->threads,
					hash_number(process_of(event), event->tid), sizeof(*stack));
	if (!is_entry)
		return stack->count ? stack->items[--stack->count] : 0;
	stack->count %= DEPTH_LIMIT;
	vec_push(stack, address);
	return address;
}

const struct ctf_event *instrumented_rename(struct instrumented *instrumented, const struct ctf_event *event)
{
	if (!event->class) {
		map_for_each(entry, &instrumented->threads)
			((address_stack *)entry->value)->count = 0;
		return event;
	}
	const struct class_note *note =
		class_table_get(&instrumented->classes, event) ?: add_note(instrumented, event);
	if (note->meaning >= MEANS_LOAD)
		follow_loads(instrumented, event, note->meaning);
	if (note->meaning != MEANS_ENTRY && note->meaning != MEANS_EXIT)
		return event;
	uint64_t address = address_of(instrumented, event, note->meaning == MEANS_ENTRY);
	if (!address)
		return event;
	instrumented->renamed = *event;
	instrumented->renamed.class =
		classes_for(instrumented, event, note, address)[note->meaning == MEANS_EXIT];
	return &instrumented->renamed;
}
