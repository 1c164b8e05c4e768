/* Decodes one scope of a packet or an event, such as its header or its fields, into values. */
#pragma once

#include "ctf/layout.h"

/*
 * Values lie in one array, each followed by its parts. A variant is one part, whose field is the chosen
 * option; an optional has one part, or none if it is missing.
 */
struct ctf_value {
	const struct ctf_field *field;
	union {
		uint64_t number; /* sign-extended; an optional's status */
		double real;
		const char *text; /* maybe with no NUL after it; only one with a `byte_role` has any in it */
	};
	uint32_t size; /* of the text */
	uint32_t span; /* this value and its parts */
};

#define ctf_for_each_part(part, value)                                                     \
	for (const struct ctf_value *part = (value) + 1; (part) < (value) + (value)->span; \
	     (part) += (part)->span)

enum ctf_outcome {
	CTF_DECODED,
	CTF_OUT_OF_BYTES,
	CTF_NO_SUCH_CHOICE,
	CTF_TOO_MANY_VALUES,
	CTF_TOO_LARGE_NUMBER,
};

/* The decoder loads whole words, so this many bytes past the limit must be readable. */
#define CTF_DECODE_SLACK 16

struct ctf_decoder {
	/* Positions count bits from the start of the packet. `bytes` points at the bit `first`. */
	const uint8_t *bytes;
	uint64_t first;
	uint64_t position;
	uint64_t limit;
	uint64_t *slots;
	/* The latest value of a field with each role, and its size in bits: 0 if there was none. */
	uint64_t roles[CTF_ROLE_COUNT];
	uint16_t role_bits[CTF_ROLE_COUNT];
	VEC(struct ctf_value) values;
	struct arena texts; /* those that had to be converted; its owner empties it with `values` */
};

/* Appends a struct's values, and moves the position past it. */
enum ctf_outcome ctf_decode(struct ctf_decoder *decoder, const struct ctf_field *scope);
/* Moves past a struct, and keeps only what its integers leave in `roles` and `slots`. */
enum ctf_outcome ctf_decode_quietly(struct ctf_decoder *decoder, const struct ctf_field *scope);
