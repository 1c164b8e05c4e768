/*
 * Reads array types. An array of several dimensions becomes an array of arrays in the order of its indexes,
 * so that `m[2][1]` is Fortran's `m(2,1)`. Each dimension has its own first index and stride, which is all
 * that column order and packed bits need.
 */
#include <dwarf.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "resolve/dwarf/die.h"
#include "resolve/value/dwarf_type.h"

#define DIMENSION_LIMIT 16

static bool read_constant(Dwarf_Die *die, unsigned attribute, uint64_t *number)
{
	Dwarf_Attribute found;
	return !dwarf_formudata(dwarf_attr(die, attribute, &found), number);
}

static uint64_t stride_of(Dwarf_Die *die)
{
	uint64_t bytes = die_number(die, DW_AT_byte_stride);
	return bytes > LARGEST_TYPE ? UINT64_MAX : die_number(die, DW_AT_bit_stride) ?: 8 * bytes;
}

struct dimension dwarf_dimension(const struct type_table *table, Dwarf_Die *subrange)
{
	struct dimension dimension = { .bit_stride = stride_of(subrange) };
	uint64_t bound;
	if (read_constant(subrange, DW_AT_lower_bound, &bound))
		dimension.first = (int64_t)bound;
	else if (dwarf_default_lower_bound(die_language(subrange) ?: table->language, &dimension.first))
		dimension.first = 0;
	if (!read_constant(subrange, DW_AT_count, &dimension.count))
		dimension.count = read_constant(subrange, DW_AT_upper_bound, &bound) &&
						  (int64_t)bound >= dimension.first
					  ? bound - (uint64_t)dimension.first + 1
					  : 0;
	return dimension;
}

const char *dimension_text(struct dimension dimension, struct arena *arena)
{
	if (!dimension.count)
		return dimension.first ? arena_format(arena, "[%" PRId64 "..]", dimension.first) : "[]";
	if (!dimension.first)
		return arena_format(arena, "[%" PRIu64 "]", dimension.count);
	return arena_format(arena, "[%" PRId64 "..%" PRId64 "]", dimension.first,
			    (int64_t)((uint64_t)dimension.first + dimension.count - 1));
}

/* Ada indexes an array by the positions of an enum's names, but gives their values as the bounds. */
static bool is_indexed_with_gaps(Dwarf_Die *subrange)
{
	Dwarf_Die index = *subrange;
	for (int i = 0; i < DIMENSION_LIMIT && dwarf_tag(&index) == DW_TAG_subrange_type; i++) {
		if (!die_type(&index, &index) || !die_peel(&index))
			return false;
	}
	if (dwarf_tag(&index) != DW_TAG_enumeration_type)
		return false;
	uint64_t next = 0;
	bool is_first = true;
	die_for_each_child(name, &index) {
		if (!is_first && die_number(&name, DW_AT_const_value) != next)
			return true;
		next = die_number(&name, DW_AT_const_value) + 1;
		is_first = false;
	}
	return false;
}

/* Returns how many there are, or 0 if one of them is unsupported. */
static size_t read_dimensions(const struct source_type *type, struct dimension *dimensions)
{
	size_t count = 0;
	die_for_each_child(child, &type->dwarf->die) {
		int tag = dwarf_tag(&child);
		if (tag != DW_TAG_subrange_type && tag != DW_TAG_generic_subrange &&
		    tag != DW_TAG_enumeration_type)
			continue;
		if (tag != DW_TAG_subrange_type || count == DIMENSION_LIMIT || !die_is_understood(&child) ||
		    is_indexed_with_gaps(&child))
			return 0;
		dimensions[count++] = dwarf_dimension(type->dwarf->table, &child);
	}
	return MAX(count, 1);
}

static bool is_in_column_order(const struct source_type *type)
{
	Dwarf_Die *die = &type->dwarf->die;
	if (dwarf_hasattr(die, DW_AT_ordering))
		return die_number(die, DW_AT_ordering) == DW_ORD_col_major;
	int language = die_language(die) ?: type->dwarf->table->language;
	return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
	       language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
	       language == DW_LANG_Fortran08;
}

/*
 * Gives each dimension its stride, from the one that varies fastest on. A stride stays 0 if it depends on a
 * bound that is not known. Returns false if one is not supported.
 */
static bool find_strides(const struct source_type *type, const struct source_type *element,
			 struct dimension *dimensions, size_t count)
{
	uint64_t stride = stride_of(&type->dwarf->die) ?: 8 * element->size;
	bool is_by_column = count > 1 && is_in_column_order(type);
	for (size_t i = 0; i < count; i++) {
		struct dimension *dimension = &dimensions[is_by_column ? i : count - 1 - i];
		stride = dimension->bit_stride ?: stride;
		dimension->bit_stride = stride;
		bool is_packed = stride % 8 || (stride && stride < 8 * element->size);
		if (stride > 8 * LARGEST_TYPE || (is_by_column && !stride) ||
		    (is_packed &&
		     (!source_type_is_integral(element) || (!i && stride > 8 * element->size))) ||
		    __builtin_mul_overflow(stride, dimension->count, &stride))
			return false;
	}
	return true;
}

/* Ada's and Pascal's arrays of characters are text. Their pointers to one need not be. */
static bool holds_characters(const struct source_type *element)
{
	const char *name = element->dwarf ? dwarf_diename(&element->dwarf->die) : NULL;
	return name && element->kind == SOURCE_INTEGER && element->size == 1 &&
	       (!strcmp(name, "character") || !strcasecmp(name, "char"));
}

bool die_is_wide_character(Dwarf_Die type)
{
	for (int i = 0; i < DIMENSION_LIMIT; i++) {
		const char *name = dwarf_diename(&type) ?: "";
		if (!strcmp(name, "wchar_t") || !strcmp(name, "char16_t") || !strcmp(name, "char32_t"))
			return die_peel(&type) && dwarf_tag(&type) == DW_TAG_base_type &&
			       (dwarf_bytesize(&type) == 2 || dwarf_bytesize(&type) == 4);
		if (!die_is_transparent(&type) || !die_type(&type, &type))
			break;
	}
	return false;
}

static void make_dimension(struct source_type *array, const struct source_type *element,
			   struct dimension dimension)
{
	array->first_index = dimension.first;
	array->bit_stride = dimension.bit_stride;
	source_type_make_array(array, element, dimension.count);
	array->is_text |= holds_characters(element) && dimension.bit_stride == 8 && !array->is_vector;
}

void dwarf_type_read_array(struct source_type *type)
{
	struct arena *arena = &type->dwarf->table->arena;
	struct dimension dimensions[DIMENSION_LIMIT] = { 0 };
	size_t count = read_dimensions(type, dimensions);
	const struct source_type *element =
		source_type_of(type->dwarf->table, type->dwarf->debug, &type->dwarf->die);
	/* Damaged debug information may make an array its own element. */
	if (!count || source_type_innermost(element) == type ||
	    !find_strides(type, element, dimensions, count))
		return;
	const char *element_name = count > 1 ? source_type_name(element) : NULL;
	const char *bounds = "";
	for (; count > 1; count--) {
		bounds = arena_format(arena, "%s%s", dimension_text(dimensions[count - 1], arena), bounds);
		struct source_type row = { .name = arena_format(arena, "%s%s", element_name, bounds) };
		make_dimension(&row, element, dimensions[count - 1]);
		element = source_type_new(arena, row);
	}
	uint64_t padded_size = type->size;
	type->is_vector = die_flag(&type->dwarf->die, DW_AT_GNU_vector);
	make_dimension(type, element, dimensions[0]);
	/* A vector of three takes the room of four. */
	if (!type->is_text && !type->is_incomplete)
		type->size = MAX(type->size, padded_size);
}

void dwarf_type_read_string(struct source_type *type)
{
	if (!type->size || dwarf_hasattr(&type->dwarf->die, DW_AT_type))
		return;
	type->first_index = 1;
	source_type_make_array(type, &source_character, type->size);
}
