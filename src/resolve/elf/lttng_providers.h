/* The events of the providers in an object that was built against the real LTTng-UST. */
#pragma once

#include "base/vec.h"
#include "model/type.h"
#include "resolve/elf/object.h"

struct provided_field {
	const char *name;
	const struct type *type;
	uint32_t offset; /* among a hit's values: see struct lttng_notifier */
	bool is_recorded;
	bool is_swapped; /* an array or sequence whose elements are big-endian */
};

struct provided_event {
	const char *name; /* provider:event */
	size_t provider_length;
	uint8_t log_level;
	const struct provided_field *fields;
	size_t field_count;
	uint64_t provider; /* the address of its struct lttng_provider, */
	uint32_t index;	   /* and its place there */
	uint64_t callback;
};

/* What could not be read. */
struct provider_refusal {
	const char *name; /* an event's, "provider:*", or NULL if no provider is known */
	const char *message;
};

struct lttng_providers {
	struct arena arena;
	VEC(struct provided_event) events;
	VEC(struct provider_refusal) refusals;
};

/* Reads them on first use. The object owns the result. */
const struct lttng_providers *object_lttng_providers(struct object *object);
