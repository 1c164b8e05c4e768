/* Names the addresses of code and data in a trace, by its notes of what each process had loaded. */
#pragma once

#include "analyze/object_files.h"
#include "ctf/event.h"

#define REGION_SHIFT 20
#define REGION_BITS 65536

/* A zeroed one is ready. */
struct symbols {
	VEC(struct trace_symbols *) traces;
	struct object_files files;
	struct frame_cache *frames; /* of frames.c; NULL until it is needed */
	struct named_address *recent;
	/* Most pointers are to the heap or a stack. To reject those quickly, a bit is set for each megabyte
	 * that holds an object in any process. The bits wrap around, and cover that many notes of the latest
	 * trace. */
	uint8_t *regions;
	const struct ctf_trace *latest;
	size_t note_count;
};

/*
 * One process at one moment, which is what an address needs to have a name. It can be kept for as long as
 * `symbols` and the trace live, if `fields` is NULL. Names are quickest to find in the order of time.
 */
struct address_space {
	struct symbols *symbols;
	const struct ctf_trace *trace; /* NULL for a space in which nothing has a name */
	int64_t pid;
	int64_t time;
	const struct ctf_value *fields; /* of the event at that time, or NULL */
};

static inline struct address_space address_space_of(struct symbols *symbols, const struct ctf_event *event)
{
	return (struct address_space){ symbols, event->trace, event->pid, event->time, event->fields };
}

void symbols_deinit(struct symbols *symbols);
/* The name that the event's process had when it was last looked at, or NULL. */
const char *symbols_process_name(struct symbols *symbols, const struct ctf_event *event);

/* The object whose code surely holds the address, with its load bias; or NULL. It moves as notes are added.
 */
const struct ctf_object *symbols_code_at(const struct address_space *space, uint64_t address, uint64_t *bias);
/* The note that names an instruction of the kernel's, or NULL. It moves likewise. */
const struct ctf_kernel_place *symbols_kernel_place(const struct address_space *space, uint64_t address);
/* A hash that is equal for spaces in which every address has the same name. */
uint64_t symbols_era(const struct address_space *space);

/*
 * Returns "parse", "parse+0x1c", "table+0x8" or "libz.so.1+0x3a10", or NULL unless the address is surely in
 * code or in a variable. The name is valid until the next call.
 */
const char *symbols_look_up(const struct address_space *space, uint64_t address);

static inline bool field_may_be_address(const struct ctf_field *field)
{
	return field->kind == CTF_INTEGER && field->is_hex && field->bits == 64;
}

/* A quick test, which is false only if the value has no name. */
static inline bool symbols_may_name(const struct address_space *space, const struct ctf_value *value)
{
	if (!field_may_be_address(value->field) || !space->trace ||
	    !space->trace->metadata.loads.objects.count)
		return false;
	const struct symbols *symbols = space->symbols;
	uint64_t region = (value->number >> REGION_SHIFT) % REGION_BITS;
	return symbols->latest != space->trace ||
	       symbols->note_count != space->trace->metadata.loads.processes.count ||
	       symbols->regions[region / 8] >> region % 8 & 1;
}

/* Like symbols_look_up(), for any value. */
static inline const char *symbols_name(const struct address_space *space, const struct ctf_value *value)
{
	return symbols_may_name(space, value) ? symbols_look_up(space, value->number) : NULL;
}
