/* Quick ways to append numbers and escaped text to a buffer. */
#pragma once

#include <string.h>

#include "analyze/put.h"
#include "base/buffer.h"
#include "ctf/decode.h"

#define OUTPUT_BLOCK PUT_SLACK
_Static_assert(CTF_NAME_SLACK >= OUTPUT_BLOCK, "names are copied in blocks");

#define PLAIN "\033[m"
#define DIM "\033[2m"
#define NAME_COLOUR "\033[1;36m"
#define STRING_COLOUR "\033[32m"
#define DURATION_COLOUR "\033[33m"
#define SYMBOL_COLOUR "\033[35m"
#define WARNING_COLOUR "\033[31m"

/* On a terminal, unless NO_COLOR is set. */
bool output_wants_colour(int descriptor);
/* Writes the buffer and empties it, even to a non-blocking descriptor. Returns false, with errno, on
 * failure. */
bool output_write(struct buffer *out, int descriptor);

static inline char *output_room(struct buffer *out, size_t size)
{
	if (out->capacity - out->size <= size)
		buffer_reserve(out, size + 1);
	return (char *)out->bytes + out->size;
}

/* Makes the buffer end at `end`, after the caller has written into the room from output_room(). */
static inline void output_up_to(struct buffer *out, const char *end)
{
	out->size = (const uint8_t *)end - out->bytes;
}

static inline void output_bytes(struct buffer *out, const void *bytes, size_t size)
{
	char *to = output_room(out, size);
	out->size += size;
	memcpy(to, bytes, size);
}

/* Quicker for a few bytes, but OUTPUT_BLOCK bytes must be readable however few they are. */
static inline void output_short(struct buffer *out, const void *bytes, size_t size)
{
	output_up_to(out, put_short(output_room(out, size + OUTPUT_BLOCK), bytes, size));
}

/* This is inline so that the length of a literal is computed at compile time. */
static inline void output_text(struct buffer *out, const char *text)
{
	output_bytes(out, text, strlen(text));
}

static inline void output_spaces(struct buffer *out, size_t count)
{
	output_up_to(out, put_spaces(output_room(out, count + OUTPUT_BLOCK), count));
}

static inline void output_varint(struct buffer *out, uint64_t number)
{
	output_up_to(out, put_varint(output_room(out, VARINT_ROOM), number));
}

/* The columns that escaped text takes, if each character takes one. */
size_t output_width(const uint8_t *bytes, size_t size);

extern const char output_digit_pairs[100][2];

void output_unsigned(struct buffer *out, uint64_t number);
void output_signed(struct buffer *out, int64_t number);
/* Whether the integer's bits stand for different numbers at the widths that it may have. */
static inline bool value_is_in_doubt(const struct ctf_value *value)
{
	return value->field->guess && width_narrowed(value->field->guess, value->number) != value->number;
}

static inline bool value_is_shown_in_hex(const struct ctf_value *value)
{
	return value->field->is_hex || value_is_in_doubt(value);
}

/* Hexadecimal has "0x" in front. */
void output_integer(struct buffer *out, const struct ctf_value *value);
/* The fewest digits that read back as the same number of that many bits; or nan, inf or -inf. */
void output_float(struct buffer *out, double real, unsigned bits);
/* Three or four digits and a unit: 48ns, 1.25ms. */
void output_duration(struct buffer *out, uint64_t nanoseconds);

/* "user" or "kernel", as a rule; NULL if the trace does not say. */
static inline const char *output_domain_name(const struct ctf_metadata *metadata)
{
	return metadata->domain && !strcmp(metadata->domain, "ust") ? "user" : metadata->domain;
}

enum escaping {
	ESCAPE_JSON,   /* a byte that is not UTF-8 becomes U+FFFD */
	ESCAPE_QUOTED, /* as in C */
	ESCAPE_BARE,   /* likewise, but quotes and backslashes stay */
};

/* Leaves no control character, and no byte that is not UTF-8. Adds no quotes. */
void output_escaped(struct buffer *out, const char *text, size_t size, enum escaping escaping);

/* Two hexadecimal digits for each byte. */
void output_hex_bytes(struct buffer *out, const char *bytes, size_t size);
/* The bytes of a text or of bytes[N], escaped to be read by people. Adds no quotes. */
void output_readable(struct buffer *out, const struct ctf_value *text, enum escaping escaping);

/* For a name or a label, which is shown without quotes. */
static inline void output_word(struct buffer *out, const char *text)
{
	output_escaped(out, text, strlen(text), ESCAPE_BARE);
}

static inline void output_name(struct buffer *out, const struct ctf_field *field, enum escaping escaping)
{
	if (field->is_plain_name)
		output_short(out, field->name, field->name_size);
	else
		output_escaped(out, field->name, field->name_size, escaping);
}
