/* A typed value at one site: how to get from one to another, and the ops that read one. */
#pragma once

#include "language/expression.h"
#include "resolve/value/location.h"
#include "resolve/value/source_type.h"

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
};

/* value.c: reading. See location.h for `above`. */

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
/* Whether a float is in the extended format here, as any is in some registers. */
bool value_is_extended(const struct value *value);

/* access.c: each changes `*value` in place. */

/* What a pointer, reference or word points at, as `type`, `offset` bytes on. */
void value_follow(struct value *value, const struct source_type *type, int64_t offset, struct arena *arena);
void value_enter_member(struct value *value, const struct source_member *member, struct arena *arena);
void value_enter_element(struct value *value, uint64_t index);
/* Finds a member, also in bases and anonymous members; false if there is none. */
bool value_find_member(struct value *value, const char *name, struct arena *arena);
/* Applies one accessor: a member, an index, '*', '&' or +OFFSET(). */
struct error *value_access(struct value *value, const struct expression *accessor, struct arena *arena);

/* cast.c: applies an EXPRESSION_CAST. */
struct error *value_cast(struct value *value, const struct expression *node, struct arena *arena);

/* write.c */

struct write_options {
	struct arena *scratch;
	struct arena *output; /* for the type */
	size_t string_size;
};

/* Appends the ops that write the value, and gives its type. The caller wraps them in an OP_TRY if need be.
 */
struct error *value_write(const struct value *value, const struct write_options *options, op_list *ops,
			  const struct type **type);
