/*
 * What a recorded value is, and what an event holds. Values are stored packed and little-endian, with no
 * padding, whatever their layout was in the program. Types are immutable, and live in an arena.
 */
#pragma once

#include "base/arena.h"
#include "model/op.h"
#include "model/width.h"

enum type_kind {
	TYPE_INTEGER,  /* `size` bytes: 1, 2, 4 or 8 */
	TYPE_BOOL,     /* one byte, 0 or 1 */
	TYPE_ENUM,     /* an integer, some of whose values have names */
	TYPE_FLOAT,    /* `size` bytes: 4 or 8 */
	TYPE_STRING,   /* bytes up to and including a NUL */
	TYPE_ARRAY,    /* `count` times `element` */
	TYPE_STRUCT,   /* `count` members, one after the other; a union is stored member by member too */
	TYPE_OPTIONAL, /* an enum value_status byte, then `element` if that is VALUE_OK or VALUE_TRUNCATED */
	TYPE_SEQUENCE, /* a 32-bit count, then that many of `element` */
	TYPE_VARIANT,  /* an index of `size` bytes, then that one of the `count` members */
};

/* What a sequence of one-byte integers is, if all its bytes count, NULs too. */
enum byte_role {
	BYTE_NUMBER,
	BYTE_OF_TEXT,
	BYTE_OF_DATA,
};

struct enumerator {
	const char *name;
	uint64_t value; /* sign-extended, in a signed type */
	uint64_t span;	/* how many values after that one have the name too */
};

struct field {
	const char *name; /* any text; unique among its siblings */
	const struct type *type;
};

struct type {
	enum type_kind kind;
	uint32_t size;
	bool is_signed;
	bool is_hex;  /* pointers, and the x types */
	bool is_text; /* of a one-byte integer: an array or sequence of it is text, up to any NUL */
	size_t count;
	const struct type *element;
	const struct field *members;
	const struct enumerator *enumerators; /* `count` of them */
	bool hides_count; /* of a sequence: no field _NAME_length shows its count, as one does in LTTng */
	enum byte_role role;
	enum width_guess guess; /* of a signed 64-bit integer */
};

/* An event's bytes are its context fields, then its own. Several descriptions may share one name. */
struct event_description {
	const char *name;
	const struct field *context;
	size_t context_count;
	const struct field *fields;
	size_t field_count;
	bool has_log_level;
	uint8_t log_level; /* LTTng's: 0 is the most severe, 14 the least */
	/* A marker's printf format, or NULL. Its arguments are the fields, in order. */
	const char *format;
	/* Why a probe may be hit more or less often than its place runs in the source, or NULL. */
	const char *count_note;
	/* How many of the first fields of a call's exit were read at its entry. */
	size_t entry_field_count;
};

static inline bool type_has_members(const struct type *type)
{
	return type->kind == TYPE_STRUCT || type->kind == TYPE_VARIANT;
}

/* These need no arena. */
const struct type *type_integer(uint32_t size, bool is_signed);
const struct type *type_hex(uint32_t size);
const struct type *type_guessed(enum width_guess guess);
const struct type *type_float(uint32_t size);
const struct type *type_bool(void);
const struct type *type_character(void);
const struct type *type_byte(enum byte_role role);
const struct type *type_string(void);
const struct type *type_call_end(void);

const struct type *type_array(struct arena *arena, const struct type *element, size_t count);
const struct type *type_sequence(struct arena *arena, const struct type *element);
/* A sequence that hides its count. */
const struct type *type_list(struct arena *arena, const struct type *element);
const struct type *type_optional(struct arena *arena, const struct type *element);

/*
 * Makes the enumerator for as much of a range as the integer can hold, since other readers would refuse the
 * whole trace for the rest. False if that is nothing.
 */
bool enumerator_fit(const struct type *integer, const char *name, uint64_t first, uint64_t last,
		    struct enumerator *fitted);

/* The same type with every TYPE_OPTIONAL in it replaced by its element. */
const struct type *type_without_options(struct arena *arena, const struct type *type);
const struct field *fields_without_options(struct arena *arena, const struct field *fields, size_t count);

/* A copy that points at nothing of the original. */
struct event_description *event_description_copy(struct arena *arena, const struct event_description *event);

/* The bytes that every value of the type takes, or SIZE_MAX where that varies. */
size_t type_fixed_size(const struct type *type);
/* Equal for types, and for events, that are stored and shown alike. */
uint64_t type_hash(uint64_t seed, const struct type *type);
uint64_t event_description_hash(const struct event_description *event);
/* Whether any value may be an address: a whole word, shown in hexadecimal. False for NULL. */
bool event_description_has_address(const struct event_description *event);

/* "bad address", and so on. */
const char *value_status_name(enum value_status status);
