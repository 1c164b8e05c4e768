/* What a trace's metadata declares, as it was written: names are not yet resolved. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "ctf/format.h"
#include "ctf/loads.h"
#include "model/width.h"

#define CTF_ALIGNMENT_LIMIT (1 << 20)
#define CTF_BITS_LIMIT (1 << 16) /* of one number */
#define CTF_EXPONENT_LIMIT 32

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
	CTF_TEXT,     /* only fields have it; see layout.h */
	CTF_OPTIONAL, /* as a type, it has an element, and labels for the values that select it */
};

enum ctf_byte_order {
	CTF_ORDER_OF_TRACE,
	CTF_LITTLE_ENDIAN,
	CTF_BIG_ENDIAN,
};

/* What a field tells the reader: in CTF 1.8 by its name and scope. */
enum ctf_role {
	CTF_ROLE_NONE,
	CTF_ROLE_MAGIC,
	CTF_ROLE_STREAM_CLASS,
	CTF_ROLE_STREAM,
	CTF_ROLE_BEGIN,
	CTF_ROLE_END,
	CTF_ROLE_CONTENT_BITS,
	CTF_ROLE_PACKET_BITS,
	CTF_ROLE_LOST,
	CTF_ROLE_PACKET_NUMBER,
	CTF_ROLE_CPU,
	CTF_ROLE_EVENT_ID,
	CTF_ROLE_TIME,
	CTF_ROLE_PID,
	CTF_ROLE_TID,
	CTF_ROLE_COUNT,
};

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

/* How the bits of a number are stored. */
enum ctf_coding {
	CTF_CODING_USUAL,
	CTF_CODING_REVERSED, /* in the other order than its byte order implies */
	CTF_CODING_LEB128,
};

/* CTF 2's way to name an earlier field. */
struct ctf_location {
	bool has_origin; /* else it begins at the struct around the field that depends on it */
	enum ctf_scope origin;
	const char *const *names; /* of members; NULL goes up to the struct around */
	size_t count;
};

struct ctf_label {
	const char *name;
	uint64_t low; /* sign-extended, in a signed type */
	uint64_t high;
};

struct ctf_member {
	const char *identifier; /* with its underscore, if it has one */
	const struct ctf_type *type;
	/* CTF 2 only: the name that locations use, and the values that select a variant's option. */
	const char *name;
	const struct ctf_label *ranges;
	size_t range_count;
};

struct ctf_type {
	enum ctf_kind kind;
	uint32_t bits;
	uint32_t alignment; /* in bits */
	enum ctf_byte_order byte_order;
	bool is_signed;
	bool is_hex;
	bool is_character;
	uint8_t byte_role;		     /* an enum byte_role */
	uint8_t guess;			     /* an enum width_guess */
	uint8_t coding;			     /* an enum ctf_coding */
	uint8_t unit_size;		     /* 2 for text in UTF-16, 4 for UTF-32, else 0 */
	uint32_t exponent_bits;		     /* of a floating-point number */
	uint32_t roles;			     /* CTF 2: a bit for each enum ctf_role */
	const struct ctf_location *location; /* CTF 2: in place of `reference` */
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

/* The word with which a message begins to tell of an error of that kind. */
static inline const char *ctf_flaw_word(enum error_kind kind)
{
	return kind == ERROR_UNSUPPORTED ? "unsupported" : "damaged";
}

static inline bool ctf_label_covers(const struct ctf_label *label, uint64_t value)
{
	return value - label->low <= label->high - label->low;
}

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
	bool has_log_level;
	uint64_t log_level;
	const char *uri;	  /* `model.emf.uri`, or NULL; Sonde keeps the next three in it */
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
	const char *clock; /* CTF 2 names it here; else NULL */
	const struct ctf_type *scopes[CTF_SCOPE_COUNT];
	struct ctf_layout *layout;
	struct ctf_recent_class *recent; /* a cache of event classes, indexed by the low bits of their ids */
	size_t recent_count;
};

/* An entry of the environment. */
struct ctf_setting {
	const char *key;
	const char *text; /* NULL for a number */
	uint64_t number;
};

/* A zeroed one is empty. */
struct ctf_metadata {
	struct arena arena;
	bool is_ctf2;
	VEC(struct ctf_setting) environment;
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
	struct map located; /* CTF 2: the integers that are laid out, by their scope and path */
	size_t last_name_scope;
};

/* Adds the declarations in some TSDL text, or in fragments of CTF 2. After an error, those that came before
 * it are kept. */
struct error *ctf_metadata_parse(struct ctf_metadata *metadata, const char *text, size_t size);
/* Adds the declarations in a metadata file, which may be plain text or in packets. */
struct error *ctf_metadata_load(struct ctf_metadata *metadata, const char *path);
void ctf_metadata_deinit(struct ctf_metadata *metadata);

/* For the parsers. Texts live in the metadata's arena. */
void ctf_metadata_set(struct ctf_metadata *metadata, struct ctf_setting setting);
/* Returns false if its id is taken. */
bool ctf_metadata_add_event(struct ctf_metadata *metadata, struct ctf_event_class *event);
/* Takes Sonde's notes (loads.h, format.h) from the lines of a text. */
void ctf_metadata_take_notes(struct ctf_metadata *metadata, const char *text, size_t size);
/* Adds a copy of a class under another name, for a reader that renames events. No stream has its id. */
const struct ctf_event_class *ctf_metadata_rename(struct ctf_metadata *metadata,
						  const struct ctf_event_class *event, const char *name);

/* These return NULL if no such class is declared. */
struct ctf_stream_class *ctf_metadata_stream(const struct ctf_metadata *metadata, uint64_t id);
struct ctf_event_class *ctf_metadata_event(const struct ctf_metadata *metadata, uint64_t stream_id,
					   uint64_t id);
