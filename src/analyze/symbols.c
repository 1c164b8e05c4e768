/*
 * The trace notes what each process had loaded, and from when (ctf/loads.h). But a forked child has no note
 * until it loads something, and its parent is unknown. So an address in it is named only if all the processes
 * that it may descend from, by the notes so far, agree on the name.
 */
#include "analyze/symbols.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/sort.h"
#include "ctf/timescale.h"
#include "resolve/dwarf/debug_file.h"
#include "resolve/dwarf/debug_info.h"
#include "resolve/elf/names.h"
#include "resolve/elf/sections.h"

#define RECENT_COUNT 4096
#define ANCESTOR_LIMIT 1024
#define REGION_SHIFT 20
#define REGION_LIMIT 4096 /* for one object */

struct note {
	int64_t time;
	size_t number;
};

struct trace_symbols {
	VEC(struct note) notes; /* by time */
	size_t reached;		/* how many of them date from before the latest event */
	struct map current;	/* from a pid to the number of its latest note, plus one */
	struct map regions;	/* the megabytes of address space that have held code in any process */
	bool has_namespaces;	/* there are several PID namespaces, so a pid does not identify a process */
};

struct named_address {
	uint64_t key;
	char *name;
};

/* Stands for a file that is missing, or of another build. */
#define NO_FILE 1

void symbols_deinit(struct symbols *symbols)
{
	vec_for_each(trace, &symbols->traces) {
		vec_deinit(&(*trace)->notes);
		map_deinit(&(*trace)->current);
		map_deinit(&(*trace)->regions);
		free(*trace);
	}
	map_for_each(file, &symbols->files) {
		if (file->value != NO_FILE)
			object_destroy((struct object *)file->value);
	}
	for (size_t i = 0; symbols->recent && i < RECENT_COUNT; i++)
		free(symbols->recent[i].name);
	free(symbols->recent);
	vec_deinit(&symbols->traces);
	map_deinit(&symbols->files);
}

static int compare_notes(const void *first, const void *second)
{
	const struct note *a = first;
	const struct note *b = second;
	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->number, b->number);
}

static void take_new_notes(struct trace_symbols *own, const struct ctf_metadata *metadata)
{
	struct ctf_timescale scale = ctf_timescale_of(metadata->clocks.items);
	for (size_t i = own->notes.count; i < metadata->loads.processes.count; i++)
		vec_push(&own->notes,
			 (struct note){ ctf_timescale_apply(&scale, metadata->loads.processes.items[i].time),
					i });
	qsort(own->notes.items + own->reached, own->notes.count - own->reached, sizeof(struct note),
	      compare_notes);
}

static void reach_note(struct trace_symbols *own, const struct ctf_loads *loads, size_t number)
{
	const struct ctf_process *process = &loads->processes.items[number];
	own->has_namespaces |= process->pid_namespace != loads->processes.items[0].pid_namespace;
	map_put(&own->current, process->pid, number + 1);
	for (const struct ctf_placement *at = process->placements; at < process->placements + process->count;
	     at++) {
		const struct ctf_object *object = &loads->objects.items[at->object];
		uint64_t first = (at->bias + object->code_start) >> REGION_SHIFT;
		uint64_t last = (at->bias + object->code_end) >> REGION_SHIFT;
		for (uint64_t region = first; region <= last && region - first < REGION_LIMIT; region++)
			map_put(&own->regions, region, true);
	}
}

static struct trace_symbols *catch_up(struct symbols *symbols, const struct ctf_event *event)
{
	const struct ctf_metadata *metadata = &event->trace->metadata;
	while (symbols->traces.count <= event->trace->number)
		vec_push(&symbols->traces, xalloc(1, sizeof(struct trace_symbols)));
	struct trace_symbols *own = symbols->traces.items[event->trace->number];
	if (own->notes.count < metadata->loads.processes.count)
		take_new_notes(own, metadata);
	while (own->reached < own->notes.count && own->notes.items[own->reached].time <= event->time)
		reach_note(own, &metadata->loads, own->notes.items[own->reached++].number);
	return own;
}

static const struct ctf_process *process_of(const struct trace_symbols *own, const struct ctf_event *event)
{
	size_t number = own->has_namespaces ? 0 : map_get(&own->current, event->pid);
	return number ? &event->trace->metadata.loads.processes.items[number - 1] : NULL;
}

const char *symbols_process_name(struct symbols *symbols, const struct ctf_event *event)
{
	const struct ctf_process *process = process_of(catch_up(symbols, event), event);
	return process ? process->name : NULL;
}

static const struct ctf_placement *placement_at(const struct ctf_loads *loads,
						const struct ctf_process *process, uint64_t address)
{
	for (const struct ctf_placement *at = process->placements; at < process->placements + process->count;
	     at++) {
		const struct ctf_object *object = &loads->objects.items[at->object];
		if (address - at->bias >= object->code_start && address - at->bias < object->code_end)
			return at;
	}
	return NULL;
}

static bool is_same(const struct ctf_placement *a, const struct ctf_placement *b)
{
	return a->object == b->object && a->bias == b->bias;
}

/* Finds the object that all processes so far have at the address. One that has nothing there is ignored if it
 * runs another program, and the object was loaded at a random address. */
static const struct ctf_placement *agreed_placement(const struct trace_symbols *own,
						    const struct ctf_loads *loads, uint64_t address)
{
	const struct ctf_process *owner = NULL;
	const struct ctf_placement *found = NULL;
	for (size_t i = 0; !found && i < own->reached && own->reached <= ANCESTOR_LIMIT; i++) {
		owner = &loads->processes.items[own->notes.items[i].number];
		found = placement_at(loads, owner, address);
	}
	for (size_t i = 0; found && i < own->reached; i++) {
		const struct ctf_process *other = &loads->processes.items[own->notes.items[i].number];
		const struct ctf_placement *its = placement_at(loads, other, address);
		bool is_related = other->count && is_same(other->placements, owner->placements);
		if (its ? !is_same(its, found) : is_related || !found->bias)
			return NULL;
	}
	return found;
}

static uintptr_t open_file(const struct ctf_object *noted)
{
	scoped(object_destroy_at) struct object *object = NULL;
	struct stat status;
	if (stat(noted->path, &status) || !S_ISREG(status.st_mode) ||
	    error_drop(object_open(noted->path, &object)))
		return NO_FILE;
	scoped_free char *build_id = build_id_of(object_elf(object));
	return build_id && !strcmp(build_id, noted->build_id) ? (uintptr_t)take(object) : NO_FILE;
}

static char *name_in_function(const struct ctf_function *function, uint64_t address)
{
	scoped_free char *name = name_for_people(function->name);
	const char *suffix = function->name + name_suffix_of(function->name).base_length;
	if (address == function->address)
		return xformat("%s%s", name, suffix);
	return xformat("%s%s+%#" PRIx64, name, suffix, address - function->address);
}

/* Returns NULL if the file has no name for it, or has been overwritten and is no longer the traced one. */
static char *name_in_file(struct symbols *symbols, const struct ctf_object *noted, uint64_t address)
{
	static const struct resolve_options options = { .stays_offline = true };
	uint64_t key = hash_text(hash_text(0, noted->build_id), noted->path);
	if (!map_get(&symbols->files, key))
		map_put(&symbols->files, key, open_file(noted));
	if (map_get(&symbols->files, key) == NO_FILE)
		return NULL;
	struct object *object = (struct object *)map_get(&symbols->files, key);
	if (debug_info_has_changed(object))
		debug_info_forget(object);
	const struct symbol *symbol = symbol_table_function_at(debug_file_symbols(object, &options), address);
	if (!symbol)
		return NULL;
	scoped_free char *name = name_in_function(
		&(struct ctf_function){ symbol->address, symbol->size, symbol->name }, address);
	return elf_file_has_changed(object_file(object)) || debug_info_has_changed(object) ? NULL
											   : take(name);
}

static char *name_within(struct symbols *symbols, const struct ctf_object *object, uint64_t address)
{
	size_t count = vec_count_below(&object->functions, address, address + 1);
	const struct ctf_function *function = count ? &object->functions.items[count - 1] : NULL;
	if (function && address - function->address < MAX(function->size, 1))
		return name_in_function(function, address);
	return name_in_file(symbols, object, address)
		       ?: xformat("%s+%#" PRIx64, path_base_name(object->path), address);
}

const char *symbols_look_up(struct symbols *symbols, const struct ctf_event *event, uint64_t address)
{
	const struct ctf_loads *loads = &event->trace->metadata.loads;
	const struct trace_symbols *own = catch_up(symbols, event);
	if (!map_get(&own->regions, address >> REGION_SHIFT))
		return NULL;
	const struct ctf_process *process = process_of(own, event);
	uint64_t whose = process ? 2 * (uint64_t)(process - loads->processes.items) : 2 * own->reached + 1;
	uint64_t key = hash_number(hash_number(hash_number(0, event->trace->number), whose), address) | 1;
	if (!symbols->recent)
		symbols->recent = xalloc(RECENT_COUNT, sizeof(*symbols->recent));
	struct named_address *recent = &symbols->recent[key / 2 % RECENT_COUNT];
	if (recent->key == key)
		return recent->name;
	const struct ctf_placement *at =
		process ? placement_at(loads, process, address) : agreed_placement(own, loads, address);
	free(recent->name);
	recent->key = key;
	recent->name =
		at ? name_within(symbols, &loads->objects.items[at->object], address - at->bias) : NULL;
	return recent->name;
}
