#include "ctf/unusual.h"

#include <math.h>

#include "base/text.h"

static uint8_t byte_at(const struct ctf_decoder *decoder, uint64_t position)
{
	return decoder->bytes[(position - decoder->first) / 8];
}

static bool has_room(const struct ctf_decoder *decoder, uint64_t bits)
{
	return decoder->position <= decoder->limit && bits <= decoder->limit - decoder->position;
}

/* Up to 64 bits of the field at the position. They count from its least significant one. */
static uint64_t bits_of(const struct ctf_decoder *decoder, const struct ctf_field *field, uint32_t from,
			uint32_t count)
{
	bool least_is_first = field->is_big_endian == (field->type->coding == CTF_CODING_REVERSED);
	uint64_t bits = 0;
	for (uint32_t i = from + count; i-- > from;) {
		uint64_t at = decoder->position + (least_is_first ? i : field->type->bits - 1 - i);
		bits = bits << 1 | (byte_at(decoder, at) >> (field->is_big_endian ? 7 - at % 8 : at % 8) & 1);
	}
	return bits;
}

static bool any_is_set(const struct ctf_decoder *decoder, const struct ctf_field *field, uint32_t end)
{
	uint64_t bits = 0;
	for (uint32_t from = 0; from < end; from += 64)
		bits |= bits_of(decoder, field, from, MIN(64, end - from));
	return bits;
}

/* Gives how many bits were stored, up to 64. */
static enum ctf_outcome read_leb128(struct ctf_decoder *decoder, bool is_signed, uint64_t *number,
				    uint32_t *bits)
{
	bool has_ones = false, has_zeroes = false; /* beyond the 64 bits */
	*number = *bits = 0;
	for (uint8_t byte = 0x80; byte & 0x80; decoder->position += 8) {
		if (!has_room(decoder, 8))
			return CTF_OUT_OF_BYTES;
		byte = byte_at(decoder, decoder->position);
		for (unsigned i = 0; i < 7; i++) {
			if (*bits < 64)
				*number |= (uint64_t)(byte >> i & 1) << (*bits)++;
			else
				*(byte >> i & 1 ? &has_ones : &has_zeroes) = true;
		}
	}
	return (is_signed && *number >> 63 ? has_zeroes : has_ones) ? CTF_TOO_LARGE_NUMBER : CTF_DECODED;
}

enum ctf_outcome ctf_decode_unusual_number(struct ctf_decoder *decoder, const struct ctf_field *field,
					   uint64_t *number)
{
	uint32_t bits = field->bits;
	if (field->type->coding == CTF_CODING_LEB128) {
		enum ctf_outcome outcome = read_leb128(decoder, field->is_signed, number, &bits);
		if (outcome)
			return outcome;
	} else if (has_room(decoder, field->type->bits)) {
		*number = field->type->bits > 64 ? any_is_set(decoder, field, field->type->bits)
						 : bits_of(decoder, field, 0, bits);
		decoder->position += field->type->bits;
	} else {
		return CTF_OUT_OF_BYTES;
	}
	if (field->is_signed)
		*number = (uint64_t)((int64_t)(*number << (64 - bits)) >> (64 - bits));
	decoder->slots[field->slot] = *number;
	for (unsigned role = 0; role < CTF_ROLE_COUNT; role++) {
		if (role == field->role || field->roles >> role & 1) {
			decoder->roles[role] = *number;
			decoder->role_bits[role] = bits;
		}
	}
	return CTF_DECODED;
}

enum ctf_outcome ctf_decode_unusual_float(struct ctf_decoder *decoder, struct ctf_value *value)
{
	const struct ctf_field *field = value->field;
	uint32_t bits = field->type->bits, exponent_bits = field->type->exponent_bits;
	if (!has_room(decoder, bits))
		return CTF_OUT_OF_BYTES;
	uint32_t stored = bits - 1 - exponent_bits, kept = MIN(stored, 62);
	int64_t exponent = (int64_t)bits_of(decoder, field, stored, exponent_bits);
	int64_t bias = ((int64_t)1 << (exponent_bits - 1)) - 1;
	/* A set bit among those that are dropped must still decide a rounding that would be a tie. */
	uint64_t fraction =
		bits_of(decoder, field, stored - kept, kept) | any_is_set(decoder, field, stored - kept);
	int64_t scale = MAX(exponent, 1) - bias - kept;
	if (exponent == 2 * bias + 1)
		value->real = fraction ? NAN : INFINITY;
	else
		value->real = (double)ldexpl((uint64_t)(exponent != 0) << kept | fraction,
					     (int)MAX(INT16_MIN, MIN(scale, INT16_MAX)));
	value->real = bits_of(decoder, field, bits - 1, 1) ? -value->real : value->real;
	decoder->position += bits;
	return CTF_DECODED;
}

static void append_digits(const struct ctf_decoder *decoder, const struct ctf_field *field,
			  struct buffer *text)
{
	uint32_t bits = field->type->bits;
	buffer_append_text(text, "0x");
	for (uint32_t from = (bits - 1) / 4 * 4 + 4; from; from -= 4)
		buffer_format(text, "%x",
			      (unsigned)bits_of(decoder, field, from - 4, MIN(4, bits - (from - 4))));
}

static uint32_t unit_at(const struct ctf_decoder *decoder, const struct ctf_field *field, uint64_t offset)
{
	uint32_t size = field->type->unit_size, unit = 0;
	for (uint32_t i = 0; i < size; i++)
		unit = unit << 8 |
		       byte_at(decoder,
			       decoder->position + 8 * (offset + (field->is_big_endian ? i : size - 1 - i)));
	return unit;
}

/* Converts up to a NUL or `size` bytes. Returns how many bytes come before the NUL, or `size` if there is
 * none. */
static uint64_t append_wide(const struct ctf_decoder *decoder, const struct ctf_field *field, uint64_t size,
			    struct buffer *text)
{
	uint32_t step = field->type->unit_size;
	for (uint64_t offset = 0; offset + step <= size; offset += step) {
		uint32_t point = unit_at(decoder, field, offset);
		uint32_t next =
			step == 2 && offset + 2 * step <= size ? unit_at(decoder, field, offset + step) : 0;
		if (!point)
			return offset;
		if (point >> 10 == 0xd800 >> 10 && next >> 10 == 0xdc00 >> 10) {
			point = 0x10000 + ((point & 0x3ff) << 10 | (next & 0x3ff));
			offset += step;
		}
		text_append_character(text, point > 0x10ffff || point >> 11 == 0xd800 >> 11 ? 0xfffd : point);
	}
	return size;
}

enum ctf_outcome ctf_decode_unusual_text(struct ctf_decoder *decoder, struct ctf_value *value, uint64_t size)
{
	const struct ctf_field *field = value->field;
	scoped(buffer_deinit) struct buffer text = { 0 };
	uint64_t left = (decoder->limit - decoder->position) / 8, bits = field->type->bits;
	if (field->type->unit_size) {
		bool is_counted = field->kind == CTF_TEXT;
		uint64_t used = append_wide(decoder, field, is_counted ? MIN(size, left) : left, &text);
		bits = 8 * (is_counted ? MIN(size, left + 1) : used + field->type->unit_size);
	} else if (has_room(decoder, bits)) {
		append_digits(decoder, field, &text);
	}
	if (!has_room(decoder, bits))
		return CTF_OUT_OF_BYTES;
	decoder->position += bits;
	char *kept = arena_alloc(&decoder->texts, text.size + CTF_NAME_SLACK, 1);
	value->text = memcpy(kept, buffer_text(&text), text.size);
	value->size = text.size;
	return CTF_DECODED;
}
