/* The tracepoints and markers that <sonde/tracepoint.h>, or an LTTng-UST provider, left in an object. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "resolve/elf/object.h"

struct declared_field {
	const char *name;
	uint8_t shape; /* `shape` and `flags` are as in struct sonde_field */
	uint16_t flags;
	bool is_enum;
};

struct declared_event {
	const char *name;   /* provider:event */
	const char *format; /* a marker's, which has no fields; otherwise NULL */
	uint8_t log_level;
	const struct declared_field *fields;
	size_t field_count;
};

typedef VEC(struct declared_event) declared_list;

/* Lists the events by name, without duplicates; they point into the object. Returns how many were
 * malformed. */
size_t declared_events_read(struct object *object, struct arena *arena, declared_list *events);
