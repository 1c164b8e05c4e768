/* Names the addresses of code and data in a trace, by its notes of what each process had loaded. */
#pragma once

#include "ctf/event.h"

/* A zeroed one is ready. */
struct symbols {
	VEC(struct trace_symbols *) traces;
	struct map files; /* by build ID and path */
	struct named_address *recent;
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

/*
 * Returns "parse", "parse+0x1c", "table+0x8" or "libz.so.1+0x3a10", or NULL unless the address is surely in
 * code or in a variable. The name is valid until the next call.
 */
const char *symbols_look_up(const struct address_space *space, uint64_t address);

static inline bool field_may_be_address(const struct ctf_field *field)
{
	return field->kind == CTF_INTEGER && field->is_hex && field->bits == 64;
}

/* The same for any value. */
static inline const char *symbols_name(const struct address_space *space, const struct ctf_value *value)
{
	bool may_have_name = field_may_be_address(value->field) && space->trace &&
			     space->trace->metadata.loads.objects.count;
	return may_have_name ? symbols_look_up(space, value->number) : NULL;
}
