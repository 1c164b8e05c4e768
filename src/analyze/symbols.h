/* Names the addresses of code in a trace, by its notes of what each process had loaded. */
#pragma once

#include "ctf/event.h"

/* A zeroed one is ready. Give it events in order. */
struct symbols {
	VEC(struct trace_symbols *) traces;
	struct map files; /* by build ID and path */
	struct named_address *recent;
};

void symbols_deinit(struct symbols *symbols);
/* The name that the event's process had when it was last looked at, or NULL. */
const char *symbols_process_name(struct symbols *symbols, const struct ctf_event *event);
const char *symbols_look_up(struct symbols *symbols, const struct ctf_event *event, uint64_t address);

/* Names an integer of the event, which may be NULL: "parse", "parse+0x1c" or "libz.so.1+0x3a10". Returns NULL
 * unless it is surely an address of code. The name is valid until the next call. */
static inline const char *symbols_name(struct symbols *symbols, const struct ctf_event *event,
				       const struct ctf_value *value)
{
	bool may_be_code = value->field->is_hex && value->field->bits == 64 && event &&
			   event->trace->metadata.loads.objects.count;
	return may_be_code ? symbols_look_up(symbols, event, value->number) : NULL;
}
