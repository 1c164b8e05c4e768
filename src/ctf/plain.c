#include "ctf/plain.h"

static bool is_plain(const struct ctf_field *field)
{
	if (field->is_unusual)
		return false;
	if (field->kind == CTF_FLOAT)
		return field->bits == 64 && field->alignment == 8 && !field->is_big_endian;
	return field->kind == CTF_STRING || (field->is_whole_bytes && field->bits % 8 == 0 && !field->role);
}

const struct ctf_plain *ctf_plain_make(struct arena *arena, const struct ctf_event_class *class)
{
	const struct ctf_field *fields = class->layout->scopes[CTF_EVENT_FIELDS];
	if (class->format || ctf_layout_has_context(class->layout) || fields->alignment > 8)
		return NULL;
	for (size_t i = 0; i < fields->count; i++) {
		if (!is_plain(&fields->members[i]))
			return NULL;
	}
	struct ctf_plain *plain =
		arena_alloc(arena, 1, sizeof(*plain) + fields->count * sizeof(*plain->members));
	plain->count = fields->count;
	plain->fields = fields;
	for (size_t i = 0; i < fields->count; i++) {
		const struct ctf_field *field = &fields->members[i];
		struct ctf_plain_member *member = &plain->members[i];
		member->field = field;
		plain->has_text |= field->kind == CTF_STRING;
		if (field->kind == CTF_STRING)
			continue;
		member->size = field->bits / 8;
		member->mask = UINT64_MAX >> (64 - field->bits);
		member->sign = (uint64_t)field->is_signed << (field->bits - 1);
		plain->size += member->size;
	}
	return plain;
}

const uint8_t *ctf_plain_decode_with_text(const struct ctf_plain *plain, const uint8_t *bytes,
					  const uint8_t *end, struct ctf_value *value)
{
	size_t text_room = end - bytes - plain->size;
	for (const struct ctf_plain_member *member = plain->members; member < plain->members + plain->count;
	     member++) {
		size_t size = member->size;
		if (size) {
			ctf_plain_decode_number(member, bytes, ++value);
		} else {
			size = strnlen((const char *)bytes, text_room) + 1;
			if (size > text_room)
				return NULL;
			text_room -= size;
			*++value = (struct ctf_value){ member->field, .text = (const char *)bytes,
						       .size = size - 1, .span = 1 };
		}
		bytes += size;
	}
	return bytes;
}
