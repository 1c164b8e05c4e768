#include "resolve/value/dwarf_type.h"

#include <dwarf.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "resolve/dwarf/debug_info.h"
#include "resolve/dwarf/die.h"
#include "resolve/value/library.h"

#define CHAIN_LIMIT 64

static const struct source_type void_type = { SOURCE_VOID, .name = "void" };

void type_table_deinit(struct type_table *table)
{
	map_deinit(&table->by_die);
	arena_deinit(&table->arena);
}

bool die_type(Dwarf_Die *owner, Dwarf_Die *type)
{
	Dwarf_Attribute link;
	if (!die_follow(dwarf_attr_integrate(owner, DW_AT_type, &link), type))
		return false;
	if (dwarf_attr(type, DW_AT_signature, &link))
		die_follow(&link, type);
	return true;
}

bool die_peel(Dwarf_Die *type)
{
	for (int i = 0; i < CHAIN_LIMIT; i++) {
		if (!die_is_transparent(type))
			return true;
		if (!die_type(type, type))
			break;
	}
	return false;
}

static bool is_plain_char(Dwarf_Die *type)
{
	const char *name = dwarf_tag(type) == DW_TAG_base_type ? dwarf_diename(type) : NULL;
	return name && die_number(type, DW_AT_byte_size) == 1 &&
	       (!strcmp(name, "char") || !strcmp(name, "char8_t"));
}

static bool is_word_size(uint64_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* Only its name tells the extended format from the quadruple one, which has the same size. */
static enum source_kind float_kind(const struct source_type *type, const char *name)
{
	uint64_t size = type->size;
	static const char *const words[] = { "long double", "80", "64x", "kind=10", "long_long_float" };
	bool is_extended = size == 10;
	for (size_t i = 0; size > 8 && name && i < COUNT_OF(words); i++)
		is_extended |= strstr(name, words[i]) != NULL;
	return size == 4 || size == 8 || (is_extended && !type->is_big_endian) ? SOURCE_FLOAT : SOURCE_OPAQUE;
}

static void read_complex(struct source_type *type)
{
	struct arena *arena = &type->dwarf->table->arena;
	struct source_type half = { .size = type->size / 2,
				    .is_big_endian = type->is_big_endian,
				    .name = "float" };
	half.kind = float_kind(&half, dwarf_diename(&type->dwarf->die));
	type->is_big_endian = false;
	const struct source_type *part = source_type_new(arena, half);
	struct source_member members[] = { { "real", .type = part },
					   { "imag", part, .bit_offset = 8 * half.size } };
	type->kind = SOURCE_STRUCT;
	type->is_complex = true;
	type->members = arena_copy(arena, members, COUNT_OF(members), sizeof(*members));
	type->member_count = COUNT_OF(members);
}

/*
 * Whether the number is stored otherwise than its size and encoding say. A _BitInt may have anything in its
 * spare bits, and Free Pascal's Currency is scaled, though neither has an attribute to tell.
 */
static bool is_irregular(const struct source_type *type)
{
	Dwarf_Die *die = &type->dwarf->die;
	const char *name = dwarf_diename(die) ?: "";
	if (dwarf_hasattr(die, DW_AT_bit_size))
		return die_number(die, DW_AT_bit_size) != 8 * type->size;
	return strstr(name, "_BitInt") || strstr(name, "_ExtInt") || !strcasecmp(name, "currency");
}

static void read_base(struct source_type *type)
{
	uint64_t encoding = die_number(&type->dwarf->die, DW_AT_encoding);
	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_hex = encoding == DW_ATE_address;
	if (!encoding || is_irregular(type))
		return;
	if (encoding == DW_ATE_float)
		type->kind = float_kind(type, dwarf_diename(&type->dwarf->die));
	else if (encoding == DW_ATE_complex_float)
		read_complex(type);
	else if (!type->size)
		type->kind = SOURCE_VOID; /* Rust's () */
	else if (is_word_size(type->size))
		type->kind = encoding == DW_ATE_boolean ? SOURCE_BOOL : SOURCE_INTEGER;
	else if (type->size == 16 && encoding != DW_ATE_boolean)
		type->kind = SOURCE_INTEGER;
	type->is_character = is_plain_char(&type->dwarf->die);
}

static void read_enum(struct source_type *type)
{
	const struct source_type *base =
		source_type_of(type->dwarf->table, type->dwarf->debug, &type->dwarf->die);
	type->size = type->size ? type->size : base->size;
	type->kind = is_word_size(type->size) ? SOURCE_ENUM : SOURCE_OPAQUE;
	type->is_signed = base->is_signed || die_number(&type->dwarf->die, DW_AT_encoding) == DW_ATE_signed;
	type->is_big_endian |= base->is_big_endian;
	die_for_each_child(child, &type->dwarf->die) {
		Dwarf_Attribute number;
		if (base->kind == SOURCE_VOID && dwarf_attr(&child, DW_AT_const_value, &number))
			type->is_signed |= dwarf_whatform(&number) == DW_FORM_sdata &&
					   (int64_t)die_number(&child, DW_AT_const_value) < 0;
	}
}

static void read_pointer(struct source_type *type, enum source_kind kind)
{
	Dwarf_Die target;
	if (type->size && type->size != 8)
		return;
	type->kind = kind;
	type->size = 8;
	type->is_hex = true;
	const char *name = dwarf_diename(&type->dwarf->die) ?: "";
	type->is_borrowed = *name == '&';
	type->has_one_target = type->is_borrowed || starts_with(name, "alloc::boxed::Box<");
	type->is_text = kind == SOURCE_POINTER && die_type(&type->dwarf->die, &target) &&
			(die_is_wide_character(target) || (die_peel(&target) && is_plain_char(&target)));
}

/* Ada's and Pascal's `1..10`. Packed, a range with no negative value has no sign bit, whatever its base has.
 */
static void read_subrange(struct source_type *type)
{
	struct dwarf_type *dwarf = type->dwarf;
	const struct source_type *base = source_type_of(dwarf->table, dwarf->debug, &dwarf->die);
	if (base->kind < SOURCE_INTEGER || base->kind > SOURCE_ENUM ||
	    (type->size && !is_word_size(type->size)))
		return;
	type->kind = base->kind;
	type->size = type->size ?: base->size;
	type->is_big_endian |= base->is_big_endian;
	type->is_signed = base->is_signed && dwarf_dimension(dwarf->table, &dwarf->die).first < 0;
	if (base->kind == SOURCE_ENUM)
		dwarf->die = base->dwarf->die;
}

/*
 * Looks in all units for the definition of a struct that is only declared here. If they disagree on its size,
 * none is taken.
 */
static void find_definition(struct source_type *type)
{
	scoped_free char *name = die_qualified_name(&type->dwarf->die);
	scoped_vec die_list found = { 0 };
	Dwarf_Die *chosen = NULL;
	debug_info_find_types(type->dwarf->debug, name, &found);
	vec_for_each(candidate, &found) {
		scoped_free char *its_name = die_is_in_c(candidate) ? NULL : die_qualified_name(candidate);
		if (!die_is_record(candidate) || (its_name && strcmp(its_name, name) != 0))
			continue;
		if (chosen && die_number(chosen, DW_AT_byte_size) != die_number(candidate, DW_AT_byte_size))
			return;
		chosen = chosen ? chosen : candidate;
	}
	if (chosen)
		type->dwarf->die = *chosen;
}

static void read_record(struct source_type *type)
{
	if (dwarf_hasattr(&type->dwarf->die, DW_AT_declaration) && dwarf_diename(&type->dwarf->die))
		find_definition(type);
	type->kind = SOURCE_STRUCT;
	type->is_union = dwarf_tag(&type->dwarf->die) == DW_TAG_union_type;
	type->size = die_number(&type->dwarf->die, DW_AT_byte_size);
	type->is_incomplete = dwarf_hasattr(&type->dwarf->die, DW_AT_declaration) ||
			      !dwarf_hasattr(&type->dwarf->die, DW_AT_byte_size);
	dwarf_type_recognise_text(type);
}

static void read_type(struct source_type *type)
{
	int tag = dwarf_tag(&type->dwarf->die);
	type->size = die_number(&type->dwarf->die, DW_AT_byte_size);
	if (!die_is_understood(&type->dwarf->die)) {
		type->size = type->size > LARGEST_TYPE ? 0 : type->size;
		return;
	}
	type->is_big_endian = die_number(&type->dwarf->die, DW_AT_endianity) == DW_END_big;
	if (tag == DW_TAG_base_type)
		read_base(type);
	else if (tag == DW_TAG_subrange_type)
		read_subrange(type);
	else if (tag == DW_TAG_string_type)
		dwarf_type_read_string(type);
	else if (tag == DW_TAG_enumeration_type)
		read_enum(type);
	else if (tag == DW_TAG_pointer_type)
		read_pointer(type, SOURCE_POINTER);
	else if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
		read_pointer(type, SOURCE_REFERENCE);
	else if (tag == DW_TAG_array_type)
		dwarf_type_read_array(type);
	else if (die_is_record(&type->dwarf->die))
		read_record(type);
	if (type->size > LARGEST_TYPE || (type->is_big_endian && type->kind >= SOURCE_ARRAY)) {
		type->kind = SOURCE_OPAQUE;
		type->size = 0;
	}
}

static const struct source_type *read_target(const struct source_type *type)
{
	Dwarf_Die die = type->dwarf->die;
	return source_type_of(type->dwarf->table, type->dwarf->debug, &die);
}

static const struct type *read_enumerators(const struct source_type *type)
{
	struct arena *arena = type->dwarf->table->output;
	scoped_vec VEC(struct enumerator) enumerators = { 0 };
	Dwarf_Die die = type->dwarf->die;
	unsigned spare = 64 - 8 * (unsigned)type->size;
	die_for_each_child(child, &die) {
		uint64_t high = die_number(&child, DW_AT_const_value) << spare;
		uint64_t number = type->is_signed ? (uint64_t)((int64_t)high >> spare) : high >> spare;
		if (dwarf_tag(&child) == DW_TAG_enumerator && dwarf_diename(&child))
			vec_push(
				&enumerators,
				(struct enumerator){ arena_strdup(arena, dwarf_diename(&child)), number, 0 });
	}
	struct type recorded = { enumerators.count ? TYPE_ENUM : TYPE_INTEGER, (uint32_t)type->size,
				 type->is_signed, .count = enumerators.count,
				 .enumerators = arena_copy_vec(arena, &enumerators) };
	return arena_copy(arena, &recorded, 1, sizeof(recorded));
}

static const struct type_reader reader = { dwarf_type_read_members, dwarf_type_name, read_target,
					   read_enumerators, dwarf_type_read_library };

const struct source_type *source_type_big_endian(struct type_table *table, const struct source_type *type)
{
	struct source_type reversed = *type;
	reversed.is_big_endian = true;
	if (type->kind == SOURCE_ARRAY) {
		reversed.is_big_endian = false;
		reversed.target = source_type_big_endian(table, type->target);
	} else if (type->kind > SOURCE_FLOAT || (type->kind == SOURCE_FLOAT && type->size > 8)) {
		reversed.kind = SOURCE_OPAQUE;
	}
	return source_type_new(&table->arena, reversed);
}

const struct source_type *source_type_at(struct type_table *table, struct debug_info *debug,
					 Dwarf_Die declared)
{
	struct source_type *type = (struct source_type *)map_get(&table->by_die, (uintptr_t)declared.addr);
	if (type)
		return type;
	type = arena_new(&table->arena, struct source_type);
	struct dwarf_type dwarf = { table, debug, declared, declared };
	*type = (struct source_type){ SOURCE_OPAQUE, .reader = &reader,
				      .dwarf = arena_copy(&table->arena, &dwarf, 1, sizeof(dwarf)) };
	map_put(&table->by_die, (uintptr_t)declared.addr, (uintptr_t)type);
	if (!die_peel(&type->dwarf->die)) {
		type->kind = SOURCE_VOID;
	} else if (table->depth < CHAIN_LIMIT) {
		table->depth++;
		read_type(type);
		table->depth--;
	}
	type->is_wide_character = type->kind == SOURCE_INTEGER && die_is_wide_character(declared);
	return type;
}

static const struct source_type *declared_type(struct type_table *table, struct debug_info *debug,
					       Dwarf_Die *owner)
{
	Dwarf_Die declared;
	if (!die_type(owner, &declared))
		return &void_type;
	if (!map_get(&table->by_die, (uintptr_t)declared.addr))
		table->language = die_language(owner) ?: table->language;
	return source_type_at(table, debug, declared);
}

/* A variable or a member has attributes of its own too. */
const struct source_type *source_type_of(struct type_table *table, struct debug_info *debug, Dwarf_Die *owner)
{
	const struct source_type *type = declared_type(table, debug, owner);
	int tag = dwarf_tag(owner);
	if (tag != DW_TAG_variable && tag != DW_TAG_formal_parameter && tag != DW_TAG_member)
		return type;
	Dwarf_Die origin = die_origin(owner);
	if (!die_is_understood(owner) || (origin.addr != owner->addr && !die_is_understood(&origin)))
		return source_type_new(&table->arena, (struct source_type){ SOURCE_OPAQUE, type->size,
									    .name = source_type_name(type) });
	return die_number(owner, DW_AT_endianity) == DW_END_big ? source_type_big_endian(table, type) : type;
}
