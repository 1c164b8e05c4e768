/*
 * The fast path for decoding a "plain" event: one with only whole-byte numbers and strings, and no context.
 */
#pragma once

#include <endian.h>
#include <string.h>

#include "ctf/decode.h"

struct ctf_plain_member {
	const struct ctf_field *field;
	size_t size; /* 0 for a string */
	uint64_t mask;
	uint64_t sign; /* the sign bit, or 0 if it is unsigned */
};

struct ctf_plain {
	const struct ctf_field *fields;
	size_t size; /* the bytes that the numbers take together */
	size_t count;
	bool has_text;
	struct ctf_plain_member members[];
};

/* Returns NULL if the class's events are not plain. The class must have its layout already. */
const struct ctf_plain *ctf_plain_make(struct arena *arena, const struct ctf_event_class *class);

const uint8_t *ctf_plain_decode_with_text(const struct ctf_plain *plain, const uint8_t *bytes,
					  const uint8_t *end, struct ctf_value *value);

static inline void ctf_plain_decode_number(const struct ctf_plain_member *member, const uint8_t *bytes,
					   struct ctf_value *value)
{
	uint64_t word;
	memcpy(&word, bytes, sizeof(word));
	value->field = member->field;
	value->number = ((le64toh(word) & member->mask) ^ member->sign) - member->sign;
	value->span = 1;
}

/* Writes a value for the struct and one for each member. Returns the event's end, or NULL if past `end`. */
static inline const uint8_t *ctf_plain_decode(const struct ctf_plain *plain, const uint8_t *bytes,
					      const uint8_t *end, struct ctf_value *value)
{
	const uint8_t *after = bytes + plain->size;
	if (after > end)
		return NULL;
	value->field = plain->fields;
	value->span = plain->count + 1;
	if (__builtin_expect(plain->has_text, false))
		return ctf_plain_decode_with_text(plain, bytes, end, value);
	for (const struct ctf_plain_member *member = plain->members; bytes < after; bytes += member++->size)
		ctf_plain_decode_number(member, bytes, ++value);
	return after;
}
