/* A value is a type and a location. This leads from a value to its parts, and makes the ops that read one. */
#pragma once

#include "expr/location.h"
#include "expr/source_type.h"
#include "language/expression.h"

/* When a value is read. Only a site that opens a call has an exit. */
enum moment {
	MOMENT_ANY, /* a constant */
	MOMENT_SITE,
	MOMENT_EXIT,
};

struct value {
	const struct source_type *type;
	struct location location;
	uint64_t bit_offset; /* in the location */
	uint32_t bit_size;   /* 0 unless it is a bit-field */
	enum moment moment;
	/*
	 * Leaves the length of an array or a text, where only the running event knows that; else empty. A
	 * text's may have the bit TEXT_CUT. Such a value lies in one piece. See sequence.c.
	 */
	struct program length;
	struct hole_finder *hole_finder;      /* for the memory that it leads to; or NULL */
	struct hole_finder *exit_hole_finder; /* the same, where that memory is read at a call's exit */
};

/* The value that one op leaves. `text` tells people where it is: "in rdi". */
struct value value_of_word(struct arena *arena, const struct source_type *type, struct op op,
			   const char *text);

/* Makes it the word that the ops leave, of that type. */
void value_become_word(struct value *value, const struct source_type *type, const op_list *ops,
		       struct arena *arena);

/* value.c: the ops that read a value. */

/* Why no part of it can ever be read here, or VALUE_OK. */
enum value_status value_status(const struct value *value);
/* The piece of memory that holds all of it, and its offset there; or NULL. */
const struct piece *value_memory(const struct value *value, int64_t *offset);
/* Pushes an integral value, extended to 64 bits. */
void value_push_integer(const struct value *value, op_list *ops);
/* Pushes a float, as the bits of a double. */
void value_push_double(const struct value *value, op_list *ops);
/* Pushes the address and length of a text, and gives the flags for the op that reads it. */
uint8_t value_push_text(const struct value *value, op_list *ops);
/* Pushes the count of a sequence in memory, and then its address. */
void value_push_sequence(const struct value *value, op_list *ops);
/* Whether a float is in the extended format here, as any is in some registers. */
bool value_is_extended(const struct value *value);

/* access.c: each changes `*value` in place. */

/* What a pointer, reference or word points at, as `type`, `offset` bytes on. */
void value_follow(struct value *value, const struct source_type *type, int64_t offset, struct arena *arena);
/* Pushes the tag that tells whether an enum holds this variant. */
void value_push_tag(const struct value *owner, const struct source_variant *variant, op_list *ops);
/* Pushes 1 if it does, and otherwise 0. */
void value_test_variant(const struct value *owner, const struct source_variant *variant, op_list *ops);
/* Adds ops that fail unless the enum holds this variant. */
void value_check_variant(const struct value *owner, const struct source_variant *variant, op_list *ops);
void value_enter_member(struct value *value, const struct source_member *member, struct arena *arena);
/* `index` counts from 0, whatever the array's first index is. */
void value_enter_element(struct value *value, uint64_t index);

/* Makes every read of a sequence fail unless it has that element, and forgets its length. */
void value_require_element(struct value *value, int64_t index, struct arena *arena);
/* Makes an array a pointer to its first element. */
void value_decay(struct value *value, struct arena *arena);
/* Refuses a value that the accessor cannot index. `moves` is false for its first element. */
struct error *value_check_indexable(const struct value *value, const struct expression *accessor, bool moves);
/* Whether an array may have more elements than its type says. */
bool value_is_open_array(const struct value *value);
/* Applies one accessor: a member, an index, '*', '&' or +OFFSET(). */
struct error *value_access(struct value *value, const struct expression *accessor, struct arena *arena);

/* members.c. A name may be inherited or in an anonymous member, and may have a base before it: "A::x". */

struct error *value_find_member(struct value *value, const char *name, struct arena *arena);
/* How many different members the name may mean in the type; more than one is ambiguous. */
size_t source_type_count_members(const struct source_type *type, const char *name);
/* The name of a base as it is written before a member, without its namespaces. */
const char *source_base_name(const struct source_member *base);

/* sequence.c */

/*
 * Makes a pointer the sequence that begins where it points. `type` is an array with no known bound, and
 * `count` leaves the number of elements; a negative one fails. Like a piece's program, `count` may read a
 * held address, which is on top of the stack when it begins.
 */
void value_follow_sequence(struct value *value, const struct source_type *type, struct program count,
			   struct arena *arena);
/* The same for a pointer, or for memory that is read in place. `node` is the cast that asks for it. */
struct error *value_cast_to_sequence(struct value *value, const struct expression *node,
				     const struct source_type *type, struct program count,
				     struct arena *arena);
/* Goes to the element of an array, a sequence or a pointer whose index the program leaves. */
struct error *value_index(struct value *value, const struct expression *accessor, struct program index,
			  struct arena *arena);
/* Applies len(). */
struct error *value_measure(struct value *value, const struct expression *node, struct arena *arena);

/* cast.c */

/* "cannot read NODE: OPERAND has the type T, " and then `why`. */
struct error *value_mismatch(const struct value *value, const struct expression *node, const char *why);
/* Whether a cast reads the value's own bytes, and neither converts nor follows it. */
bool value_is_read_in_place(const struct value *value);
struct error *value_reinterpret(struct value *value, const struct expression *node,
				const struct source_type *type, struct arena *arena);
/* The type of one element of a TYPE. */
const struct source_type *cast_element_type(struct cast cast, struct arena *arena);
/* Applies an EXPRESSION_CAST whose count is not computed. */
struct error *value_cast(struct value *value, const struct expression *node, struct arena *arena);

/* c_cast.c */

/* A type that C or its standard headers have, such as "unsigned long" or "uint8_t"; else NULL. */
const struct source_type *c_type_standard(const char *name, struct arena *arena);
/* Converts the value as a cast in C or C++ does. */
struct error *value_convert(struct value *value, const struct expression *node,
			    const struct source_type *type, struct arena *arena);

/* write.c; see writer.h. */

struct write_options {
	struct arena *scratch;
	struct arena *output; /* for the type */
	size_t string_size;   /* from which the limits of sequences follow too */
};

/* Appends the ops that write the value, and gives its type. The caller wraps them in an OP_TRY if need be.
 */
struct error *value_write(const struct value *value, const struct write_options *options, op_list *ops,
			  const struct type **type);
