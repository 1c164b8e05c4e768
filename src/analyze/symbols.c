/*
 * The trace notes what each process had loaded, and from when (ctf/loads.h). But a forked child has no note
 * until it loads something, and its parent is unknown. So an address in it is named only if all the processes
 * that it may descend from, by the notes so far, agree on the name.
 *
 * A report names some values long after their events, so a look-up may be for any earlier time too.
 */
#include "analyze/symbols.h"

#include <inttypes.h>
#include <string.h>

#include "analyze/frames.h"
#include "analyze/kernel_names.h"
#include "analyze/values.h"
#include "base/file.h"
#include "ctf/timescale.h"
#include "resolve/elf/names.h"

#define RECENT_COUNT 4096
#define ANCESTOR_LIMIT 1024
#define REGION_LIMIT 4096 /* for one object */

struct note {
	int64_t time;
	size_t number;	 /* among the trace's notes of processes */
	size_t previous; /* the position of the pid's note before this one, plus one; or 0 */
};

struct trace_symbols {
	VEC(struct note) notes; /* by time */
	size_t reached;		/* how many of them date from before the latest time that was asked about */
	struct map current;	/* from a pid to the position of its latest note, plus one */
	/* How many notes come before the first of a second PID namespace, in a trace whose events have
	 * each process's own ids. From then on, a pid does not identify a process. */
	size_t of_one_namespace;
	struct ctf_timescale scale;
	struct kernel_names kernel;
};

/* The notes that hold at some time. */
struct outlook {
	const struct trace_symbols *own;
	const struct ctf_loads *loads;
	const struct ctf_process *process; /* NULL if it has no note */
	size_t count;			   /* of the notes until then */
};

struct named_address {
	uint64_t key;
	char *name;
};

void symbols_deinit(struct symbols *symbols)
{
	vec_for_each(trace, &symbols->traces) {
		vec_deinit(&(*trace)->notes);
		map_deinit(&(*trace)->current);
		kernel_names_deinit(&(*trace)->kernel);
		free(*trace);
	}
	for (size_t i = 0; symbols->recent && i < RECENT_COUNT; i++)
		free(symbols->recent[i].name);
	free(symbols->recent);
	free(symbols->regions);
	vec_deinit(&symbols->traces);
	object_files_deinit(&symbols->files);
	frame_cache_destroy(symbols->frames);
}

static int compare_notes(const void *first, const void *second)
{
	const struct note *a = first;
	const struct note *b = second;
	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->number, b->number);
}

static void mark_regions(uint8_t *regions, const struct ctf_loads *loads, const struct ctf_placement *at)
{
	const struct ctf_object *object = &loads->objects.items[at->object];
	uint64_t first =
		(at->bias + (object->data_end ? object->data_start : object->code_start)) >> REGION_SHIFT;
	uint64_t last = (at->bias + (object->data_end ? object->data_end : object->code_end)) >> REGION_SHIFT;
	for (uint64_t region = first; region <= last && region - first < REGION_LIMIT; region++)
		regions[region % REGION_BITS / 8] |= 1 << region % 8;
}

static void take_new_notes(struct symbols *symbols, struct trace_symbols *own,
			   const struct ctf_metadata *metadata)
{
	own->scale = ctf_timescale_of(metadata->clocks.items);
	for (size_t i = own->notes.count; i < metadata->loads.processes.count; i++) {
		const struct ctf_process *process = &metadata->loads.processes.items[i];
		vec_push(&own->notes,
			 (struct note){ ctf_timescale_apply(&own->scale, process->time), .number = i });
		for (size_t j = 0; j < process->count; j++)
			mark_regions(symbols->regions, &metadata->loads, &process->placements[j]);
	}
	qsort(own->notes.items + own->reached, own->notes.count - own->reached, sizeof(struct note),
	      compare_notes);
}

static void reach_note(struct trace_symbols *own, const struct ctf_loads *loads)
{
	struct note *note = &own->notes.items[own->reached];
	const struct ctf_process *process = &loads->processes.items[note->number];
	own->of_one_namespace += own->of_one_namespace == own->reached &&
				 (process->ids != CTF_IDS_OWN ||
				  process->pid_namespace == loads->processes.items[0].pid_namespace);
	note->previous = map_get(&own->current, process->pid);
	map_put(&own->current, process->pid, ++own->reached);
}

static struct trace_symbols *catch_up(const struct address_space *space)
{
	struct symbols *symbols = space->symbols;
	const struct ctf_metadata *metadata = &space->trace->metadata;
	while (symbols->traces.count <= space->trace->number)
		vec_push(&symbols->traces, xalloc(1, sizeof(struct trace_symbols)));
	struct trace_symbols *own = symbols->traces.items[space->trace->number];
	if (!symbols->regions)
		symbols->regions = xalloc(REGION_BITS / 8, 1);
	if (own->notes.count < metadata->loads.processes.count)
		take_new_notes(symbols, own, metadata);
	symbols->latest = space->trace;
	symbols->note_count = metadata->loads.processes.count;
	while (own->reached < own->notes.count && own->notes.items[own->reached].time <= space->time)
		reach_note(own, &metadata->loads);
	return own;
}

/* `time` is no later than the space's, which `own` has caught up with. */
static struct outlook outlook_at(const struct trace_symbols *own, const struct address_space *space,
				 int64_t time)
{
	struct outlook outlook = { own, &space->trace->metadata.loads, .count = own->reached };
	while (outlook.count && own->notes.items[outlook.count - 1].time > time)
		outlook.count--;
	size_t position = outlook.count > own->of_one_namespace ? 0 : map_get(&own->current, space->pid);
	while (position && own->notes.items[position - 1].time > time)
		position = own->notes.items[position - 1].previous;
	if (position)
		outlook.process = &outlook.loads->processes.items[own->notes.items[position - 1].number];
	/* Its pid has passed to a forked child, which has no note. */
	if (outlook.process && outlook.process->has_ended &&
	    time > ctf_timescale_apply(&own->scale, outlook.process->end))
		outlook.process = NULL;
	return outlook;
}

const char *symbols_process_name(struct symbols *symbols, const struct ctf_event *event)
{
	struct address_space space = address_space_of(symbols, event);
	const struct ctf_process *process = outlook_at(catch_up(&space), &space, space.time).process;
	return process ? process->name : NULL;
}

static bool is_in_code(const struct ctf_object *object, uint64_t address)
{
	return address >= object->code_start && address < object->code_end;
}

static const struct ctf_placement *placement_at(const struct ctf_loads *loads,
						const struct ctf_process *process, uint64_t address)
{
	for (const struct ctf_placement *at = process->placements; at < process->placements + process->count;
	     at++) {
		const struct ctf_object *object = &loads->objects.items[at->object];
		uint64_t in_file = address - at->bias;
		if (is_in_code(object, in_file) ||
		    (in_file >= object->data_start && in_file < object->data_end))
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
static const struct ctf_placement *agreed_placement(const struct outlook *outlook, uint64_t address)
{
	const struct trace_symbols *own = outlook->own;
	const struct ctf_loads *loads = outlook->loads;
	const struct ctf_process *owner = NULL;
	const struct ctf_placement *found = NULL;
	for (size_t i = 0; !found && i < outlook->count && outlook->count <= ANCESTOR_LIMIT; i++) {
		owner = &loads->processes.items[own->notes.items[i].number];
		found = placement_at(loads, owner, address);
	}
	for (size_t i = 0; found && i < outlook->count; i++) {
		const struct ctf_process *other = &loads->processes.items[own->notes.items[i].number];
		const struct ctf_placement *its = placement_at(loads, other, address);
		bool is_related = other->count && is_same(other->placements, owner->placements);
		if (its ? !is_same(its, found) : is_related || !found->bias)
			return NULL;
	}
	return found;
}

static const struct ctf_placement *find_placement(const struct outlook *outlook, uint64_t address)
{
	return outlook->process ? placement_at(outlook->loads, outlook->process, address)
				: agreed_placement(outlook, address);
}

const struct ctf_object *symbols_code_at(const struct address_space *space, uint64_t address, uint64_t *bias)
{
	struct outlook outlook = outlook_at(catch_up(space), space, space->time);
	const struct ctf_placement *at = find_placement(&outlook, address);
	const struct ctf_object *object = at ? &outlook.loads->objects.items[at->object] : NULL;
	*bias = at ? at->bias : 0;
	return object && is_in_code(object, address - at->bias) ? object : NULL;
}

const struct ctf_kernel_place *symbols_kernel_place(const struct address_space *space, uint64_t address)
{
	return kernel_names_find(&catch_up(space)->kernel, &space->trace->metadata, address, space->time);
}

/* Outside code, only a variable has a name: other things can be mapped between an object's segments. */
static char *name_within(struct symbols *symbols, const struct ctf_object *object, uint64_t address)
{
	uint64_t start;
	scoped_free char *symbol = object_files_symbol_at(&symbols->files, object, address, &start);
	if (!symbol)
		return is_in_code(object, address)
			       ? xformat("%s+%#" PRIx64, path_base_name(object->path), address)
			       : NULL;
	scoped_free char *name = name_for_people(symbol);
	const char *suffix = symbol + name_suffix_of(symbol).base_length;
	return address == start ? xformat("%s%s", name, suffix)
				: xformat("%s%s+%#" PRIx64, name, suffix, address - start);
}

static uint64_t era_of(const struct address_space *space, const struct outlook *outlook)
{
	uint64_t whose = outlook->process ? 2 * (uint64_t)(outlook->process - outlook->loads->processes.items)
					  : 2 * outlook->count + 1;
	return hash_number(space->trace->number, whose);
}

uint64_t symbols_era(const struct address_space *space)
{
	if (!space->trace)
		return 0;
	const struct ctf_metadata *metadata = &space->trace->metadata;
	if (metadata->loads.kernel_places.count)
		return hash_number(~(uint64_t)space->trace->number,
				   kernel_names_era(&catch_up(space)->kernel, metadata, space->time));
	struct outlook outlook = outlook_at(catch_up(space), space, space->time);
	return hash_number(era_of(space, &outlook), space->pid);
}

static const char *name_at(const struct address_space *space, const struct outlook *outlook, uint64_t address)
{
	struct symbols *symbols = space->symbols;
	const struct ctf_loads *loads = outlook->loads;
	uint64_t key = hash_number(era_of(space, outlook), address) | 1;
	if (!symbols->recent)
		symbols->recent = xalloc(RECENT_COUNT, sizeof(*symbols->recent));
	struct named_address *recent = &symbols->recent[key / 2 % RECENT_COUNT];
	if (recent->key == key)
		return recent->name;
	const struct ctf_placement *at = find_placement(outlook, address);
	free(recent->name);
	recent->key = key;
	recent->name =
		at ? name_within(symbols, &loads->objects.items[at->object], address - at->bias) : NULL;
	return recent->name;
}

/* An exit can carry values from its call's entry, when the address may have been in another library. */
static bool was_reused_in_call(const struct address_space *space, const struct outlook *now, uint64_t address)
{
	const struct ctf_value *duration = space->fields ? value_named(space->fields, "duration_ns") : NULL;
	if (!duration || duration->field->kind != CTF_INTEGER || duration->number > INT64_MAX)
		return false;
	int64_t start = (int64_t)((uint64_t)space->time - duration->number);
	struct outlook then = outlook_at(now->own, space, MIN(start, space->time));
	const struct ctf_placement *before = then.count == now->count ? NULL : find_placement(&then, address);
	const struct ctf_placement *after = before ? find_placement(now, address) : NULL;
	return after && !is_same(before, after);
}

const char *symbols_look_up(const struct address_space *space, uint64_t address)
{
	struct outlook outlook = outlook_at(catch_up(space), space, space->time);
	const char *name = name_at(space, &outlook, address);
	return name && !was_reused_in_call(space, &outlook, address) ? name : NULL;
}
