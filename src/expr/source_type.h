/* A type as its source has it, with its layout. (model/type.h has the types that are written to a trace.) */
#pragma once

#include "base/arena.h"
#include "model/type.h"

/* A larger size is damage, and would overflow when counted in bits. */
#define LARGEST_TYPE ((uint64_t)1 << 48)

enum source_kind {
	SOURCE_VOID,
	SOURCE_WORD,  /* no type is known: an argument or a register, which may be an address */
	SOURCE_BYTES, /* no type is known: a stretch of memory, or a vector register */
	SOURCE_INTEGER,
	SOURCE_BOOL,
	SOURCE_ENUM,
	SOURCE_POINTER,
	SOURCE_REFERENCE,
	SOURCE_FLOAT, /* of 4 or 8 bytes; any other is in the extended format */
	SOURCE_ARRAY,
	SOURCE_STRUCT, /* or class, union or complex number */
	SOURCE_OPAQUE, /* a function, or what Sonde cannot read */
};

/* A member of a Rust enum exists while the enum's tag is one of `tags` or, for the default variant, none. */
struct source_variant {
	uint64_t tag_offset;
	uint64_t tag_size;
	const uint64_t *tags;
	size_t tag_count;
	bool is_default;
};

struct source_member {
	const char *name; /* NULL for a base class, or an anonymous struct or union */
	const struct source_type *type;
	uint64_t bit_offset;
	uint32_t bit_size; /* 0 unless it is a bit-field */
	bool is_base;
	bool is_artificial;
	bool is_static; /* It takes no room, and is listed only because it may hide a member of a base. */
	int64_t vtable_slot;		      /* of a virtual base: where the vtable has its offset; else 0 */
	const struct source_variant *variant; /* or NULL */
};

struct source_type {
	enum source_kind kind;
	uint64_t size;
	bool is_signed;
	bool is_hex;
	bool is_big_endian;	/* a number whose most significant byte, and bit-field, comes first */
	enum width_guess guess; /* of an argument or a result that has no type */
	bool is_character;	/* plain char */
	bool is_wide_character; /* wchar_t, char16_t or char32_t */
	bool is_text;		/* an array of or pointer to either, or a string class */
	enum byte_role role;	/* of text[N] and bytes[N], which no NUL ends */
	bool is_union;
	bool is_complex;
	bool is_vector;
	bool is_incomplete;  /* a struct that is only declared, or an array with no known bound */
	bool may_extend;     /* an array of one at the end of a struct, which old C allocates longer */
	bool has_one_target; /* a pointer that never leads to an array of targets: a Box, a shared_ptr<T> */
	bool is_borrowed;    /* Rust's &T, which has one target too */
	uint64_t count;	     /* of an array */
	int64_t first_index;
	uint64_t bit_stride; /* from one element to the next; 0 where that is the element's size */

	/* Read these through the functions below, since `reader` may fill them in on first use. */
	const char *name;
	const struct source_type *target;
	const struct source_member *members;
	size_t member_count;
	const struct type *recorded;
	const struct library_type *library;
	bool knows_library;

	const struct type_reader *reader; /* or NULL */
	struct dwarf_type *dwarf;	  /* where DWARF describes it; else NULL */
};

/* A program's types are many and refer to each other, so these parts are read only when they are asked for.
 */
struct type_reader {
	void (*read_members)(struct source_type *type);
	const char *(*read_name)(const struct source_type *type);
	const struct source_type *(*read_target)(const struct source_type *type);
	const struct type *(*read_enumerators)(const struct source_type *type);
	void (*read_library)(struct source_type *type); /* may be NULL */
};

extern const struct source_type source_untyped_memory;
extern const struct source_type source_character;
extern const struct source_type source_text_pointer;
extern const struct source_type source_open_text; /* an array of char with no known bound */

/* What an array holds, or what a pointer or reference refers to. */
const struct source_type *source_type_target(const struct source_type *type);
const struct source_member *source_type_members(const struct source_type *type, size_t *count);
/* What a struct of the C++ or Rust library stands for (library_type.h); NULL for any other type. */
const struct library_type *source_type_library(const struct source_type *type);
/* As the source would spell it. */
const char *source_type_name(const struct source_type *type);

/* The trace's type for an integer, enum, pointer or untyped value of at most 8 bytes. */
const struct type *source_type_recorded(const struct source_type *type);
/* The type by which a filter knows a tracepoint's field. */
const struct source_type *source_type_of_recorded(const struct type *type, struct arena *arena);

static inline const struct source_type *source_type_new(struct arena *arena, struct source_type type)
{
	return arena_copy(arena, &type, 1, sizeof(type));
}

/* Whether it is a whole number that fits in a word. */
static inline bool source_type_is_integral(const struct source_type *type)
{
	return type->kind >= SOURCE_WORD && type->kind <= SOURCE_REFERENCE && type->size <= 8;
}

/* The bits from one element of an array, or one target of a pointer, to the next. */
static inline uint64_t source_type_stride(const struct source_type *type)
{
	return type->bit_stride ?: 8 * source_type_target(type)->size;
}

const struct source_type *source_type_pointer(struct arena *arena, const struct source_type *target);
/* A number that is named as a TYPE is: "s32". */
const struct source_type *source_type_integer(struct arena *arena, uint32_t size, bool is_signed);
/* An array with no known bound, which is no text whatever it holds. */
struct source_type source_type_open_array(struct arena *arena, const struct source_type *element);

/* Makes `type` an array, with the `bit_stride` that it has. A count of 0 means that the bound is not known.
 */
void source_type_make_array(struct source_type *type, const struct source_type *element, uint64_t count);
