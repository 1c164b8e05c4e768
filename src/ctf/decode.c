#include "ctf/decode.h"

#include <endian.h>
#include <string.h>

#include "ctf/unusual.h"
#include "model/op.h"

#define VALUE_LIMIT (1 << 20)

static inline bool align(struct ctf_decoder *decoder, uint32_t alignment)
{
	decoder->position = (decoder->position + alignment - 1) & -(uint64_t)alignment;
	return decoder->position <= decoder->limit;
}

static inline const uint8_t *here(const struct ctf_decoder *decoder)
{
	return decoder->bytes + (decoder->position - decoder->first) / 8;
}

static inline uint64_t load(const uint8_t *bytes)
{
	uint64_t word;
	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* Loads a field of any size, bit offset and byte order into the top bits of the result. */
static uint64_t load_bits(const uint8_t *bytes, unsigned skipped, const struct ctf_field *field)
{
	if (field->is_big_endian)
		return be64toh(load(bytes)) << skipped | bytes[8] >> (8 - skipped);
	unsigned __int128 wide = (unsigned __int128)bytes[8] << 64 | le64toh(load(bytes));
	return (uint64_t)(wide >> skipped) << (64 - field->bits);
}

static inline uint64_t extend(uint64_t top, const struct ctf_field *field)
{
	unsigned spare = 64 - field->bits;
	return field->is_signed ? (uint64_t)((int64_t)top >> spare) : top >> spare;
}

static inline enum ctf_outcome read_number(struct ctf_decoder *decoder, const struct ctf_field *field,
					   uint64_t *number)
{
	align(decoder, field->alignment);
	if (!field->is_whole_bytes && field->is_unusual)
		return ctf_decode_unusual_number(decoder, field, number);
	uint64_t end = decoder->position + field->bits;
	if (end > decoder->limit)
		return CTF_OUT_OF_BYTES;
	unsigned spare = 64 - field->bits;
	uint64_t top = field->is_whole_bytes ? le64toh(load(here(decoder))) << spare
					     : load_bits(here(decoder), decoder->position % 8, field);
	uint64_t value = extend(top, field);
	decoder->position = end;
	decoder->slots[field->slot] = value;
	decoder->roles[field->role] = value;
	decoder->role_bits[field->role] = field->bits;
	*number = value;
	return CTF_DECODED;
}

static inline struct ctf_value *push(struct ctf_decoder *decoder, const struct ctf_field *field)
{
	if (decoder->values.count == decoder->values.capacity)
		vec_reserve(&decoder->values, 1);
	struct ctf_value *value = &decoder->values.items[decoder->values.count++];
	value->field = field;
	value->span = 1;
	return value;
}

static enum ctf_outcome decode_float(struct ctf_decoder *decoder, struct ctf_value *value)
{
	if (value->field->is_unusual)
		return ctf_decode_unusual_float(decoder, value);
	if (read_number(decoder, value->field, &value->number))
		return CTF_OUT_OF_BYTES;
	if (value->field->bits == 32) {
		float single;
		memcpy(&single, &(uint32_t){ value->number }, sizeof(single));
		value->real = single;
	}
	return CTF_DECODED;
}

static inline uint64_t length_of(const struct ctf_decoder *decoder, const struct ctf_field *field)
{
	return field->reference ? decoder->slots[field->reference] : field->count;
}

static enum ctf_outcome decode_text(struct ctf_decoder *decoder, struct ctf_value *value)
{
	if (value->field->is_unusual)
		return ctf_decode_unusual_text(decoder, value, length_of(decoder, value->field));
	size_t left = (decoder->limit - decoder->position) / 8;
	bool is_counted = value->field->kind == CTF_TEXT;
	size_t stored = is_counted ? length_of(decoder, value->field) : left;
	if (stored > left)
		return CTF_OUT_OF_BYTES;
	value->text = (const char *)here(decoder);
	value->size = value->field->byte_role ? stored : strnlen(value->text, stored);
	if (!is_counted && value->size == left)
		return CTF_OUT_OF_BYTES;
	decoder->position += 8 * (is_counted ? stored : (uint64_t)value->size + 1);
	return CTF_DECODED;
}

static enum ctf_outcome decode_other(struct ctf_decoder *decoder, const struct ctf_field *field);

static inline enum ctf_outcome decode(struct ctf_decoder *decoder, const struct ctf_field *field)
{
	if (!ctf_kind_is_integer(field->kind))
		return decode_other(decoder, field);
	return read_number(decoder, field, &push(decoder, field)->number);
}

static enum ctf_outcome decode_elements(struct ctf_decoder *decoder, const struct ctf_field *field)
{
	enum ctf_outcome outcome = CTF_DECODED;
	for (uint64_t left = length_of(decoder, field); left && !outcome; left--)
		outcome = decoder->values.count < VALUE_LIMIT ? decode(decoder, field->element)
							      : CTF_TOO_MANY_VALUES;
	return outcome;
}

static enum ctf_outcome decode_choice(struct ctf_decoder *decoder, struct ctf_value *value)
{
	if (value->field->kind == CTF_VARIANT) {
		value->number = decoder->slots[value->field->reference];
	} else if (value->field->reference) {
		bool is_there = ctf_field_label(value->field, decoder->slots[value->field->reference]);
		value->number = is_there ? VALUE_OK : VALUE_NOT_IN_SCOPE;
	} else if (decoder->position + 8 <= decoder->limit) {
		value->number = *here(decoder);
		decoder->position += 8;
	} else {
		return CTF_OUT_OF_BYTES;
	}
	const struct ctf_choice *choice = ctf_field_choice(value->field, value->number);
	if (!choice)
		return CTF_NO_SUCH_CHOICE;
	return choice->field ? decode(decoder, choice->field) : CTF_DECODED;
}

static enum ctf_outcome decode_other(struct ctf_decoder *decoder, const struct ctf_field *field)
{
	if (field->kind == CTF_STRUCT)
		return ctf_decode(decoder, field);
	if (!align(decoder, field->alignment))
		return CTF_OUT_OF_BYTES;
	if (field->length && read_number(decoder, field->length, &(uint64_t){ 0 }))
		return CTF_OUT_OF_BYTES;
	size_t index = decoder->values.count;
	struct ctf_value *value = push(decoder, field);
	if (field->kind == CTF_FLOAT)
		return decode_float(decoder, value);
	if (field->kind == CTF_STRING || field->kind == CTF_TEXT)
		return decode_text(decoder, value);
	enum ctf_outcome outcome =
		field->kind == CTF_ARRAY ? decode_elements(decoder, field) : decode_choice(decoder, value);
	decoder->values.items[index].span = decoder->values.count - index;
	return outcome;
}

/* Most events are a few whole-byte integers, for which one bounds check is enough. */
static inline enum ctf_outcome decode_packed(struct ctf_decoder *decoder, const struct ctf_field *scope)
{
	const uint8_t *bytes = here(decoder);
	decoder->position += 8 * (uint64_t)scope->packed_size;
	if (decoder->position > decoder->limit)
		return CTF_OUT_OF_BYTES;
	size_t count = scope->count;
	vec_reserve(&decoder->values, count + 1);
	struct ctf_value *value = &decoder->values.items[decoder->values.count];
	decoder->values.count += count + 1;
	*value = (struct ctf_value){ .field = scope, .span = count + 1 };
	for (const struct ctf_field *member = scope->members; count--; bytes += member++->bits / 8) {
		uint64_t number = extend(le64toh(load(bytes)) << (64 - member->bits), member);
		*++value = (struct ctf_value){ .field = member, .number = number, .span = 1 };
		decoder->slots[member->slot] = number;
	}
	return CTF_DECODED;
}

enum ctf_outcome ctf_decode(struct ctf_decoder *decoder, const struct ctf_field *scope)
{
	if (!align(decoder, scope->alignment))
		return CTF_OUT_OF_BYTES;
	if (scope->packed_size)
		return decode_packed(decoder, scope);
	size_t index = decoder->values.count;
	push(decoder, scope);
	for (const struct ctf_field *member = scope->members, *end = member + scope->count; member < end;
	     member++) {
		enum ctf_outcome outcome = decode(decoder, member);
		if (outcome)
			return outcome;
	}
	decoder->values.items[index].span = decoder->values.count - index;
	return CTF_DECODED;
}

enum ctf_outcome ctf_decode_quietly(struct ctf_decoder *decoder, const struct ctf_field *scope)
{
	if (!align(decoder, scope->alignment))
		return CTF_OUT_OF_BYTES;
	for (const struct ctf_field *member = scope->members, *end = member + scope->count; member < end;
	     member++) {
		const struct ctf_field *field = member;
		if (field->kind == CTF_VARIANT) {
			const struct ctf_choice *choice =
				ctf_field_choice(field, decoder->slots[field->reference]);
			if (!choice)
				return CTF_NO_SUCH_CHOICE;
			field = choice->field;
		}
		uint64_t number;
		enum ctf_outcome outcome;
		if (ctf_kind_is_integer(field->kind))
			outcome = read_number(decoder, field, &number);
		else
			outcome = field->kind == CTF_STRUCT ? ctf_decode_quietly(decoder, field)
							    : decode_other(decoder, field);
		if (outcome)
			return outcome;
	}
	return CTF_DECODED;
}
