/* What a trace's metadata declares, as it was written: names are not yet resolved. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "ctf/format.h"
#include "ctf/loads.h"
#include "model/width.h"

enum ctf_kind {
	CTF_INTEGER,
	CTF_ENUM,
	CTF_BOOL,
	CTF_STATUS, /* an enum that says whether the variant after it holds a value */
	CTF_FLOAT,
	CTF_STRING,
	CTF_ARRAY,
	CTF_STRUCT,
	CTF_VARIANT,
	/* Only fields have these two; see layout.h. */
	CTF_TEXT,
	CTF_OPTIONAL,
};

enum ctf_byte_order {
	CTF_ORDER_OF_TRACE,
	CTF_LITTLE_ENDIAN,
	CTF_BIG_ENDIAN,
};

struct ctf_label {
	const char *name;
	uint64_t low; /* sign-extended, in a signed type */
	uint64_t high;
};

struct ctf_member {
	const char *identifier; /* with its underscore, if it has one */
	const struct ctf_type *type;
};

struct ctf_type {
	enum ctf_kind kind;
	uint32_t bits;
	uint32_t alignment; /* in bits */
	enum ctf_byte_order byte_order;
	bool is_signed;
	bool is_hex;
	bool is_character;
	uint8_t byte_role; /* an enum byte_role */
	uint8_t guess;	   /* an enum width_guess */
	const char *clock;
	uint64_t count;	       /* of labels, members or elements */
	const char *reference; /* the path of a variant's tag, or of a sequence's length */
	const struct ctf_label *labels;
	const struct ctf_member *members;
	const struct ctf_type *element;
};

static inline bool ctf_kind_is_integer(enum ctf_kind kind)
{
	return kind <= CTF_STATUS;
}

static inline bool ctf_label_covers(const struct ctf_label *label, uint64_t value)
{
	return value - label->low <= label->high - label->low;
}

/* The parts of a packet and of an event, in the order of their bytes. */
enum ctf_scope {
	CTF_PACKET_HEADER,
	CTF_PACKET_CONTEXT,
	CTF_EVENT_HEADER,
	CTF_STREAM_CONTEXT,
	CTF_EVENT_CONTEXT,
	CTF_EVENT_FIELDS,
	CTF_SCOPE_COUNT,
};

struct ctf_clock_class {
	const char *name;
	uint64_t frequency;
	int64_t offset_seconds;
	int64_t offset;
};

/* Each class has the types of its own scopes; the others are NULL. Layouts are made when first needed. */
struct ctf_event_class {
	const char *name;
	uint64_t id;
	uint64_t stream_id;
	const char *format;	  /* a marker's, or NULL */
	const char *count_note;	  /* why its count is approximate, or NULL */
	size_t entry_field_count; /* how many of its first fields were read at the call's entry */
	const struct ctf_type *scopes[CTF_SCOPE_COUNT];
	struct ctf_layout *layout;
	const struct ctf_plain *plain; /* how to decode it quickly, or NULL; see plain.h */
	size_t number;		       /* from 0, in its trace */
	size_t serial; /* from 0, among the classes of all traces that this process has read */
};

struct ctf_stream_class {
	uint64_t id;
	const struct ctf_type *scopes[CTF_SCOPE_COUNT];
	struct ctf_layout *layout;
	struct ctf_recent_class *recent; /* a cache of event classes, indexed by the low bits of their ids */
	size_t recent_count;
};

/* A zeroed one is empty. */
struct ctf_metadata {
	struct arena arena;
	enum ctf_byte_order byte_order;
	bool has_uuid;
	uint8_t uuid[CTF_UUID_SIZE];
	const struct ctf_type *scopes[CTF_SCOPE_COUNT];
	struct ctf_layout *layout;
	const char *hostname; /* these may be NULL */
	const char *domain;
	bool is_sondes;
	uint64_t layout_version;
	bool is_open; /* the recorder would have marked a clean close, and has not */
	bool has_start;
	uint64_t start; /* when recording began, by the first clock */
	VEC(struct ctf_clock_class) clocks;
	VEC(struct ctf_stream_class *) streams;
	VEC(struct ctf_event_class *) events;
	struct ctf_loads loads;
	struct map events_by_id;
	struct map type_names;
	size_t last_name_scope;
};

/* Adds the declarations in some TSDL text. After an error, those that came before it are kept. */
struct error *ctf_metadata_parse(struct ctf_metadata *metadata, const char *text, size_t size);
/* Adds the declarations in a metadata file, which may be plain text or in packets. */
struct error *ctf_metadata_load(struct ctf_metadata *metadata, const char *path);
void ctf_metadata_deinit(struct ctf_metadata *metadata);

/* These return NULL if no such class is declared. */
struct ctf_stream_class *ctf_metadata_stream(const struct ctf_metadata *metadata, uint64_t id);
struct ctf_event_class *ctf_metadata_event(const struct ctf_metadata *metadata, uint64_t stream_id,
					   uint64_t id);
