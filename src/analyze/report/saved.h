/* Copies of an event's values, with their text, that outlast the event. */
#pragma once

#include "analyze/output.h"
#include "analyze/values.h"

/* Appends a copy, which may be moved. False if the value is too large to keep. */
bool saved_append(struct buffer *store, const struct ctf_value *value);

/* The same for a struct of numbers, where the store has room. */
static inline bool saved_append_quickly(struct buffer *store, const struct ctf_value *value)
{
	size_t count = value->span;
	if (store->capacity - store->size < count * sizeof(*value))
		return false;
	struct ctf_value *copy = (struct ctf_value *)(store->bytes + store->size);
	store->size += count * sizeof(*value);
	for (size_t i = 0; i < count; i++)
		copy[i] = value[i];
	return true;
}

/* The value whose copy begins there. It is valid until the copy moves. */
const struct ctf_value *saved_open(void *copy);
/* A copy for the caller to free, or NULL where `value` is NULL or too large. */
struct ctf_value *saved_clone(const struct ctf_value *value);
