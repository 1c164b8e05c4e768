/* Values of the types that library_type.h describes. Each function needs a value of a kind that suits it. */
#pragma once

#include "expr/compiler.h"
#include "expr/library_type.h"

/* How many wrappers and pointers are looked through at once; damaged types may have cycles. */
#define LIBRARY_DEPTH_LIMIT 16

static inline bool value_is(const struct value *value, enum library_kind kind)
{
	const struct library_type *library = source_type_library(value->type);
	return library && library->kind == kind;
}

/* library.c: the ops that read one. */

/* `above` counts the words over a held address, the formula's inputs among them. */
void value_apply_formula(const struct value *owner, struct program formula, size_t above, op_list *ops);
/* -- address count; fails if the container contradicts itself. */
void value_push_extent(const struct value *value, op_list *ops);
/* -- address length */
void value_push_library_text(const struct value *value, op_list *ops);
/* As users write it: "Some", or "0". */
const char *variant_name(const struct source_member *part);

/* These change `*value` in place. */

void value_library_length(struct value *value, struct arena *arena);
void value_library_element(struct value *value, struct program index, struct arena *arena);
/* Makes contiguous elements a plain sequence (sequence.c). */
void value_library_sequence(struct value *value, struct arena *arena);
void value_enter_content(struct value *value, struct arena *arena);
/* Makes a wrapper its content, and a smart pointer a plain one. It leaves any other value as it is. */
void value_unwrap(struct value *value, struct arena *arena);
/* Makes a variant the number of the part that it holds, as an enum that has the parts' names. */
void value_variant_index(struct value *value, struct arena *arena);
/* Makes an optional the bool that says whether it has its content. */
void value_presence(struct value *value, struct arena *arena);

/* look_through.c */

/*
 * Goes through wrappers, smart pointers and optionals to the value that the accessor is meant for. If the
 * accessor is one that only a library type has, this applies it too, and sets `*is_done`.
 */
struct error *compile_look_through(struct compiler *compiler, const struct expression *accessor,
				   struct value *value, bool *is_done);
/* The same for a value that is to be read whole. */
struct error *compile_look_through_whole(struct compiler *compiler, struct value *value);
