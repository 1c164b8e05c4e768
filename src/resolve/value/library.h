/*
 * Recognises the types of the C++ and Rust libraries, and describes them as expr/library_type.h says.
 *
 * Their layouts differ between libraries and releases, so no offset is assumed. A *recogniser* is a function
 * for one layout. It asks for members by their names, and builds formulas from what it gets. If one is absent
 * or has an unexpected type, the layout is marked as unknown and the next recogniser is tried. So a
 * recogniser needs no checks of its own, and a type that suits none stays a plain struct.
 */
#pragma once

#include "expr/library_type.h"
#include "resolve/value/dwarf_type.h"

struct layout {
	const struct source_type *type;
	struct arena *arena;
	struct library_type library;
	op_list ops; /* of the formula that is being built */
	bool is_unknown;
};

struct recogniser {
	const char *scope; /* how the type's qualified name begins */
	const char *name;  /* how its own name begins */
	void (*recognise)(struct layout *layout);
	bool may_be_text;
};

/* The tables end with a row of zeroes. */
extern const struct recogniser cxx_recognisers[];
extern const struct recogniser rust_recognisers[];

/* Sets `library`, if the type is a known one. Most types are left until they are used, but text is not. */
void dwarf_type_read_library(struct source_type *type);
void dwarf_type_recognise_text(struct source_type *type);
/* A Rust enum, whatever its name is. */
void recognise_rust_enum(struct layout *layout);

/* The rest is for recognisers. A *part* is a member at any depth, with its offset in the whole type. */

static inline void layout_expect(struct layout *layout, bool holds)
{
	layout->is_unknown |= !holds;
}

static inline struct source_member layout_whole(const struct layout *layout)
{
	return (struct source_member){ .type = layout->type };
}

/* Follows a path such as "_M_impl._M_start" from `owner`, or the first that exists of "a.b|c". */
bool part_find(struct source_member owner, const char *paths, struct source_member *part);
/* The name that the debug information gives the struct itself, without scopes; or "". */
const char *part_type_name(struct source_member part);
/* The DIE of a template's argument, counted from 0. */
bool part_template_argument(struct source_member part, size_t index, Dwarf_Die *argument);

/* These mark the layout as unknown where they find nothing suitable, and then give an opaque part. */
struct source_member layout_part(struct layout *layout, struct source_member owner, const char *paths);
struct source_member layout_pointer(struct layout *layout, struct source_member owner, const char *paths);
const struct source_type *layout_target(struct layout *layout, struct source_member pointer);
const struct source_type *layout_type_argument(struct layout *layout, struct source_member part);
/* What a tag must hold for a part to exist. */
const struct source_variant *layout_condition(struct layout *layout, struct source_member tag,
					      uint64_t value);

void layout_wrap(struct layout *layout, enum library_kind kind, struct source_member content);
/* Makes it a smart pointer, whose `target` lies `offset` bytes after the address in `pointer`. */
void layout_point(struct layout *layout, struct source_member pointer, const struct source_type *target,
		  uint64_t offset);

/* Formulas. */

void formula_push(struct layout *layout, struct source_member number);
/* -- a - b */
void formula_push_difference(struct layout *layout, struct source_member a, struct source_member b);
/* a -- a CODE constant */
void formula_apply(struct layout *layout, enum op_code code, uint64_t constant);
/* bytes -- count. The count is implausibly large unless the bytes are a multiple of the size. */
void formula_count_elements(struct layout *layout, uint64_t size);
/* a b -- a; fails unless a <= b. */
void formula_require_at_most(struct layout *layout);
/* Returns the formula, and begins another. */
struct program formula_finish(struct layout *layout);
/* Finishes the formula as the extent of a sequence of such elements. */
void layout_sequence(struct layout *layout, const struct source_type *element);
/* The same for a string class. */
void layout_text(struct layout *layout, const struct source_type *element);
/* For a container of which only the size is read. */
void layout_counted(struct layout *layout, struct source_member count);
/* Gives a sequence the check that its count is at most this member. */
void layout_capacity(struct layout *layout, struct source_member capacity);
