/* Types made ready for decoding: a tree of fields whose names, byte orders and references are resolved. */
#pragma once

#include "ctf/metadata.h"

/* At least this many bytes are readable at a field's name, so that printers can copy it in one piece. */
#define CTF_NAME_SLACK 32

/* A variant holds `field` when its tag is within the label. NULL is an optional value that is missing. */
struct ctf_choice {
	struct ctf_label label;
	const struct ctf_field *field;
};

/* CTF_TEXT is an array of characters. CTF_OPTIONAL is CTF 2's optional, which has a `reference`, or else
 * Sonde's status byte together with the variant that it selects. */
struct ctf_field {
	enum ctf_kind kind;
	enum ctf_role role;
	uint32_t roles; /* CTF 2: a bit for each that it has, of which `role` is the first */
	uint32_t alignment;
	uint32_t bits;
	bool is_big_endian;
	bool is_signed;
	bool is_hex;
	uint8_t guess;	     /* an enum width_guess */
	uint8_t byte_role;   /* of a CTF_TEXT: an enum byte_role. With one, a NUL does not end it. */
	bool is_unusual;     /* only ctf/unusual.c can decode it; then `bits` is that of its value */
	bool is_whole_bytes; /* a little-endian integer that begins at a byte */
	/* The bytes of a struct that has only such integers, none with a role; else 0. */
	uint32_t packed_size;
	bool is_plain_name; /* letters, digits and underscores only */
	uint32_t name_size;
	const char *name;   /* as the user gave it; "" for an element */
	uint32_t slot;	    /* where the decoder keeps an integer's latest value */
	uint32_t reference; /* the slot of the tag or length; 0 for none */
	uint64_t count;	    /* of members, choices or elements */
	const struct ctf_field *members;
	const struct ctf_field *element; /* of an array or optional */
	const struct ctf_field *length;	 /* of a sequence that begins with its own, or a variant's own tag */
	const struct ctf_choice *choices;
	const struct ctf_type *type;
	const char *identifier;
};

/* Describes the usual compact event header: an id up to `last_id`, followed by nothing but the time. */
struct ctf_short_header {
	uint32_t bits; /* in all, 64 at most; 0 if the header has another shape */
	uint32_t id_bits;
	uint32_t id_slot;
	uint32_t last_id;
	uint64_t id_mask;
	uint64_t time_mask;
};

/* The scopes of a class, with those that precede them in a packet. An undeclared one is an empty struct. */
struct ctf_layout {
	const struct ctf_field *scopes[CTF_SCOPE_COUNT];
	struct ctf_short_header short_header;
	uint32_t slot_count;
	const char *clock; /* the one that its times name, or NULL */
};

static inline bool ctf_layout_has_context(const struct ctf_layout *layout)
{
	const struct ctf_field *shared = layout->scopes[CTF_STREAM_CONTEXT];
	const struct ctf_field *own = layout->scopes[CTF_EVENT_CONTEXT];
	return shared->count || shared->alignment != 1 || own->count || own->alignment != 1;
}

/* Each of these makes the class's `layout`, unless it has one already. */
struct error *ctf_lay_out_trace(struct ctf_metadata *metadata);
struct error *ctf_lay_out_stream(struct ctf_metadata *metadata, struct ctf_stream_class *stream);
struct error *ctf_lay_out_event(struct ctf_metadata *metadata, struct ctf_event_class *event);

/* The first label of an enum that covers the value, or NULL. */
const char *ctf_field_label(const struct ctf_field *field, uint64_t value);

/* Returns the choice of a variant or optional that covers the value, or NULL. */
static inline const struct ctf_choice *ctf_field_choice(const struct ctf_field *field, uint64_t value)
{
	for (size_t i = 0; i < field->count; i++) {
		if (ctf_label_covers(&field->choices[i].label, value))
			return &field->choices[i];
	}
	return NULL;
}
