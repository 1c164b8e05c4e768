/*
 * Rust's own calling convention is not fixed, and debug information does not describe it. It agrees with C's
 * on numbers and on what is large. For a small enum, it depends on what rustc takes the layout for. One
 * *scalar* is returned as a number is, and a *pair* of scalars in two registers, however small they are.
 * Anything else is *memory*: up to 8 bytes are returned as one integer, and more through a pointer.
 *
 * This file makes the same choice from the layout that the debug information gives. That leaves out
 * `#[repr(C)]` and `extern "C"`, so where either could matter, the code of a caller must confirm the choice.
 */
#include "resolve/value/rust_result.h"

#include <string.h>

#include "base/text.h"
#include "expr/library_type.h"
#include "resolve/dwarf/die.h"
#include "resolve/value/dwarf_type.h"
#include "resolve/value/passing.h"
#include "resolve/value/result_use.h"

/* How many parts of one type are looked at; damaged types may have cycles. */
#define VISIT_LIMIT 512
/* The oldest release whose rules these are, and the first that pairs a tag with unlike integers. */
#define OLDEST_RELEASE 63
#define MIXING_RELEASE 78

struct scalar {
	uint64_t offset;
	uint64_t size;
	bool is_float;
	bool is_signed;
	bool is_pointer;
	bool is_bit; /* It is 0 or 1, so LLVM may leave anything in the other bits of its register. */
};

struct shape {
	enum {
		SHAPE_OF_NOTHING,
		SHAPE_OF_SCALAR,
		SHAPE_OF_PAIR,
		SHAPE_OF_MEMORY
	} kind;
	struct scalar scalars[2];
};

struct analysis {
	long release;
	size_t visited;
	bool is_unknown;
	bool may_be_memory; /* A `#[repr(C)]` would make it so. */
};

static const struct shape memory = { .kind = SHAPE_OF_MEMORY };

static struct shape shape_of(struct analysis *analysis, const struct source_type *type);

static bool is_from_library(const struct source_type *type)
{
	scoped_free char *name = type->dwarf ? die_qualified_name(&type->dwarf->die) : xstrdup("");
	return *name == '(' || starts_with(name, "core::") || starts_with(name, "alloc::") ||
	       starts_with(name, "std::");
}

static bool has_only_0_and_1(const struct source_type *type)
{
	const struct type *names = type->kind == SOURCE_ENUM ? source_type_recorded(type) : NULL;
	return type->size == 1 && (type->kind == SOURCE_BOOL ||
				   (names && names->count == 2 &&
				    (names->enumerators[0].value | names->enumerators[1].value) == 1));
}

/* Two scalars are a pair only if they lie as a struct of just those two would have them. */
static struct shape pair_of(struct scalar a, struct scalar b, uint64_t size)
{
	struct shape pair = { SHAPE_OF_PAIR, { a.offset < b.offset ? a : b, a.offset < b.offset ? b : a } };
	uint64_t half = MAX(a.size, b.size);
	return !pair.scalars[0].offset && pair.scalars[1].offset == half && size == 2 * half ? pair : memory;
}

/* Joins the fields of a struct or a variant. One scalar keeps its offset, even if that is not 0. */
static struct shape shape_of_fields(struct analysis *analysis, const struct source_type *type)
{
	size_t count;
	const struct source_member *members = source_type_members(type, &count);
	struct shape whole = { .kind = SHAPE_OF_NOTHING };
	for (size_t i = 0; i < count && whole.kind != SHAPE_OF_MEMORY; i++) {
		struct shape field = shape_of(analysis, members[i].type);
		field.scalars[0].offset += members[i].bit_offset / 8;
		if (field.kind == SHAPE_OF_NOTHING)
			continue;
		if (whole.kind == SHAPE_OF_SCALAR && field.kind == SHAPE_OF_SCALAR)
			whole = pair_of(whole.scalars[0], field.scalars[0], type->size);
		else if (whole.kind || (field.kind == SHAPE_OF_PAIR && members[i].type->size != type->size))
			whole = memory;
		else
			whole = field;
	}
	return whole;
}

static struct shape shape_of_struct(struct analysis *analysis, const struct source_type *type)
{
	struct shape shape = shape_of_fields(analysis, type);
	bool is_padded = shape.kind == SHAPE_OF_SCALAR && shape.scalars[0].size != type->size;
	return is_padded || shape.kind == SHAPE_OF_NOTHING ? memory : shape;
}

/* The tag is a spare value of one variant's field. The enum is like that variant if the others are empty. */
static struct shape shape_with_niche(struct analysis *analysis, const struct library_type *variants,
				     const struct source_member *filled)
{
	for (size_t i = 0; i < variants->part_count; i++) {
		if (&variants->parts[i] != filled && shape_of_fields(analysis, variants->parts[i].type).kind)
			return memory;
	}
	struct shape shape = shape_of_struct(analysis, filled->type);
	for (size_t i = 0; filled->variant && i < COUNT_OF(shape.scalars); i++)
		shape.scalars[i].is_bit &= shape.scalars[i].offset != filled->variant->tag_offset;
	return shape;
}

static bool may_share_register(const struct analysis *analysis, struct scalar a, struct scalar b)
{
	return a.offset == b.offset && a.size == b.size && a.is_float == b.is_float &&
	       (analysis->release >= MIXING_RELEASE ||
		(a.is_signed == b.is_signed && a.is_pointer == b.is_pointer));
}

/* The tag is a field of its own. It pairs with the others if no variant has more than one, and all agree. */
static struct shape shape_with_tag(struct analysis *analysis, const struct library_type *variants,
				   uint64_t size)
{
	const struct source_variant *first = variants->parts[0].variant;
	struct scalar tag = { first->tag_offset, first->tag_size,
			      .is_bit = first->tag_size == 1 && variants->part_count == 2 &&
					(first->tags[0] | variants->parts[1].variant->tags[0]) == 1 };
	if (tag.size == size)
		return (struct shape){ SHAPE_OF_SCALAR, { tag } };
	struct scalar common = { 0 };
	for (size_t i = 0; i < variants->part_count; i++) {
		struct shape fields = shape_of_fields(analysis, variants->parts[i].type);
		struct scalar field = fields.scalars[0];
		if (fields.kind == SHAPE_OF_NOTHING)
			continue;
		if (fields.kind != SHAPE_OF_SCALAR ||
		    (common.size && !may_share_register(analysis, common, field)))
			return memory;
		field.is_bit &= !common.size || common.is_bit;
		common = field;
	}
	return common.size ? pair_of(tag, common, size) : memory;
}

static struct shape shape_of(struct analysis *analysis, const struct source_type *type)
{
	if (!type->size)
		return (struct shape){ .kind = SHAPE_OF_NOTHING };
	if (type->kind <= SOURCE_FLOAT && type->size <= 8)
		return (struct shape){ SHAPE_OF_SCALAR,
				       { { 0, type->size, type->kind == SOURCE_FLOAT, type->is_signed,
					   type->kind == SOURCE_POINTER, has_only_0_and_1(type) } } };
	analysis->is_unknown |= ++analysis->visited > VISIT_LIMIT || type->is_union ||
				(type->kind != SOURCE_STRUCT && type->kind != SOURCE_ARRAY);
	if (analysis->is_unknown || type->kind == SOURCE_ARRAY)
		return memory;
	const struct library_type *library = source_type_library(type);
	if (!library || library->kind != LIBRARY_VARIANT) {
		struct shape shape = shape_of_struct(analysis, type);
		analysis->may_be_memory |= shape.kind == SHAPE_OF_SCALAR && !is_from_library(type);
		return shape;
	}
	for (const struct source_member *part = library->parts; part < library->parts + library->part_count;
	     part++) {
		if (!part->variant || part->variant->is_default)
			return shape_with_niche(analysis, library, part);
	}
	return shape_with_tag(analysis, library, type->size);
}

/* Each scalar gets the register that it would get in C if it had a word to itself. */
static bool place_scalars(const struct shape *shape, struct abi_place *where)
{
	struct abi_scalar words[COUNT_OF(shape->scalars)];
	size_t count = shape->kind == SHAPE_OF_PAIR ? 2 : 1;
	for (size_t i = 0; i < count; i++)
		words[i] =
			(struct abi_scalar){ shape->scalars[i].is_float ? ABI_FLOAT : ABI_INTEGER, 8 * i, 8 };
	struct abi_type type = { 8 * count, 8, words, count, .is_aggregate = count > 1 };
	if (!native_abi.place_result(&(struct abi_call){ 0 }, &type, where) || where->part_count != count)
		return false;
	for (size_t i = 0; i < count; i++) {
		where->parts[i].size = count > 1 ? shape->scalars[1].offset : sizeof(uint64_t);
		where->parts[i].is_one_bit = shape->scalars[i].is_bit;
	}
	return true;
}

/* Only a program's own enum can be meant for C, and most functions that C calls have plain names. */
static bool may_be_for_c(struct site *site, const struct source_type *type)
{
	const char *name = die_linkage_name(site_outer_function(site)) ?: "";
	return source_type_library(type)->kind == LIBRARY_VARIANT && !is_from_library(type) &&
	       !starts_with(name, "_ZN") && !starts_with(name, "_R");
}

static bool place_small(struct site *site, const struct source_type *type, struct abi_place *where)
{
	struct analysis analysis = { .release = rustc_release(die_producer(site_outer_function(site))) };
	struct shape shape = shape_of(&analysis, type);
	if (analysis.is_unknown || analysis.release < OLDEST_RELEASE)
		return false;
	if (shape.kind == SHAPE_OF_MEMORY && type->size > 8)
		return !may_be_for_c(site, type) &&
		       passing_place_as(type, PASSED_BY_REFERENCE, true, &(struct abi_call){ 0 }, where);
	if (!place_scalars(&shape, where))
		return false;
	if (shape.kind != SHAPE_OF_PAIR)
		return !analysis.may_be_memory || !shape.scalars[0].is_float;
	/* C's convention gives the same registers to a pair of whole words. */
	bool is_certain = !analysis.may_be_memory && (type->size > 8 || !may_be_for_c(site, type));
	return is_certain || result_is_read(site, where->parts[1].number);
}

bool rust_place_result(struct site *site, const struct source_type *type, struct abi_place *where)
{
	/* A pair with a 128-bit integer may take three registers. */
	if (type->size > 16)
		return (type->size > 32 || !passing_has_wide_integer(type)) &&
		       passing_place_as(type, PASSED_BY_REFERENCE, true, &(struct abi_call){ 0 }, where);
	if (type->kind < SOURCE_ARRAY || type->is_text)
		return passing_place(type, true, &(struct abi_call){ 0 }, where);
	return source_type_library(type) && place_small(site, type, where);
}
