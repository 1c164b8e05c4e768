/*
 * The calling convention looks at the scalars in a type, and at whether C++ may copy it byte by byte. clang's
 * debug information says the latter. gcc's only lists the special member functions, with neither their
 * constraints nor their default arguments, so some classes remain in doubt.
 */
#include "resolve/value/passing.h"

#include <dwarf.h>
#include <string.h>

#include "resolve/dwarf/die.h"
#include "resolve/value/dwarf_type.h"

/* How many members and elements of one type are looked at. */
#define PART_LIMIT 4096
#define DEPTH_LIMIT 32

struct flattening {
	struct abi_type type;
	VEC(struct abi_scalar) scalars;
	enum passing passing;
	size_t parts;
	bool is_unknown;
};

/* How many of one special member function a class declares. */
struct declarations {
	size_t provided;
	size_t defaulted;
	size_t deleted;
};

struct special_members {
	struct declarations destructors;
	struct declarations copiers[2]; /* the copy constructors, and the move constructors */
	bool has_move_assignment;
	bool may_copy; /* A constructor is a copier if its further parameters have defaults. */
};

static void flattening_deinit(struct flattening *flat)
{
	vec_deinit(&flat->scalars);
}

static void count_declaration(struct declarations *declarations, Dwarf_Die *method)
{
	if (die_flag(method, DW_AT_deleted))
		declarations->deleted++;
	else if (die_number(method, DW_AT_defaulted) == DW_DEFAULTED_in_class)
		declarations->defaulted++;
	else
		declarations->provided++;
}

/* If a method's first parameter refers to its own class, returns how many it has; else 0. */
static size_t takes_own_class(const struct source_type *type, Dwarf_Die *method, bool *is_rvalue)
{
	size_t count = 0;
	die_for_each_child(parameter, method) {
		if (dwarf_tag(&parameter) != DW_TAG_formal_parameter ||
		    die_flag(&parameter, DW_AT_artificial) || count++)
			continue;
		const struct source_type *first =
			source_type_of(type->dwarf->table, type->dwarf->debug, &parameter);
		const struct dwarf_type *target =
			first->kind == SOURCE_REFERENCE ? source_type_target(first)->dwarf : NULL;
		if (!target || target->die.addr != type->dwarf->die.addr)
			return 0;
		*is_rvalue = dwarf_tag(&first->dwarf->die) == DW_TAG_rvalue_reference_type;
	}
	return count;
}

static void note_method(const struct source_type *type, Dwarf_Die *method, struct special_members *special)
{
	const char *class = dwarf_diename(&type->dwarf->die) ?: "";
	const char *name = dwarf_diename(method);
	size_t length = strcspn(class, "<");
	bool is_rvalue = false;
	if (name[0] == '~') {
		count_declaration(&special->destructors, method);
	} else if (!strcmp(name, "operator=")) {
		special->has_move_assignment |= takes_own_class(type, method, &is_rvalue) && is_rvalue;
	} else if (!strncmp(name, class, length) && !name[length]) {
		size_t count = takes_own_class(type, method, &is_rvalue);
		special->may_copy |= count > 1;
		if (count == 1)
			count_declaration(&special->copiers[is_rvalue], method);
	}
}

/* Where one is provided and one defaulted, a constraint chooses between them. */
static enum passing passing_by(struct declarations declarations)
{
	if (!declarations.provided)
		return PASSED_BY_VALUE;
	return declarations.defaulted ? PASSED_EITHER_WAY : PASSED_BY_REFERENCE;
}

/* What the class itself says, without its members and bases. */
static enum passing passing_of_class(const struct source_type *type)
{
	Dwarf_Die die = type->dwarf->die;
	if (dwarf_hasattr(&die, DW_AT_calling_convention))
		return die_number(&die, DW_AT_calling_convention) == DW_CC_pass_by_reference
			       ? PASSED_BY_REFERENCE
			       : PASSED_BY_VALUE;
	struct special_members special = { 0 };
	die_for_each_child(method, &die) {
		if (die_number(&method, DW_AT_virtuality))
			return PASSED_BY_REFERENCE;
		if (dwarf_tag(&method) == DW_TAG_subprogram && dwarf_diename(&method) &&
		    !die_flag(&method, DW_AT_artificial))
			note_method(type, &method, &special);
	}
	struct declarations *copiers = special.copiers;
	enum passing passing =
		MAX(passing_by(special.destructors), MAX(passing_by(copiers[0]), passing_by(copiers[1])));
	if (special.may_copy)
		return MAX(passing, PASSED_EITHER_WAY);
	/* Declaring any way to move deletes the implicit copy constructor. A class with no copier left has no
	 * copy. */
	bool lacks_implicit = special.has_move_assignment || copiers[0].deleted || copiers[1].deleted;
	return lacks_implicit && !copiers[0].defaulted && !copiers[1].defaulted ? PASSED_BY_REFERENCE
										: passing;
}

static void add_scalar(struct flattening *flat, const struct source_type *type, uint64_t offset)
{
	bool is_float = type->kind == SOURCE_FLOAT || type->is_vector;
	enum abi_scalar_kind kind = !is_float				 ? ABI_INTEGER
				    : type->size > 8 && !type->is_vector ? ABI_EXTENDED
									 : ABI_FLOAT;
	flat->is_unknown |= type->kind == SOURCE_OPAQUE || !type->size;
	flat->type.is_unaligned |= type->size && offset % type->size;
	flat->type.alignment = MAX(flat->type.alignment, type->size);
	vec_push(&flat->scalars, (struct abi_scalar){ kind, offset, type->size });
}

static void flatten(struct flattening *flat, const struct source_type *type, uint64_t offset, size_t depth);

static void flatten_members(struct flattening *flat, const struct source_type *type, uint64_t offset,
			    size_t depth)
{
	size_t count;
	const struct source_member *members = source_type_members(type, &count);
	enum passing own = type->is_incomplete && type->is_text ? PASSED_BY_REFERENCE
			   : type->dwarf			? passing_of_class(type)
								: PASSED_BY_VALUE;
	flat->passing = MAX(flat->passing, own);
	if (type->dwarf)
		flat->type.alignment =
			MAX(flat->type.alignment, die_number(&type->dwarf->die, DW_AT_alignment));
	flat->is_unknown |= type->is_incomplete;
	for (const struct source_member *member = members; member < members + count; member++) {
		uint64_t start = offset + member->bit_offset / 8;
		if (member->is_static)
			continue;
		if (member->bit_size)
			vec_push(&flat->scalars,
				 (struct abi_scalar){ ABI_INTEGER, start,
						      (member->bit_offset % 8 + member->bit_size + 7) / 8 });
		else
			flatten(flat, member->type, start, depth + 1);
	}
}

static void flatten(struct flattening *flat, const struct source_type *type, uint64_t offset, size_t depth)
{
	if (++flat->parts > PART_LIMIT || depth > DEPTH_LIMIT) {
		flat->is_unknown = true;
	} else if (type->kind == SOURCE_STRUCT) {
		flatten_members(flat, type, offset, depth);
	} else if (type->kind == SOURCE_ARRAY && !type->is_vector) {
		uint64_t count = type->size > ABI_LARGEST_IN_REGISTERS ? 1 : type->count;
		for (uint64_t i = 0; i < count && !flat->is_unknown; i++)
			flatten(flat, type->target, offset + i * source_type_stride(type) / 8, depth + 1);
	} else {
		add_scalar(flat, type, offset);
	}
}

enum passing passing_of(const struct source_type *type)
{
	scoped(flattening_deinit) struct flattening flat = { 0 };
	/* clang's word on a class covers its members too, which [[clang::trivial_abi]] overrules. */
	if (type->kind == SOURCE_STRUCT && type->dwarf &&
	    dwarf_hasattr(&type->dwarf->die, DW_AT_calling_convention))
		return passing_of_class(type);
	flatten(&flat, type, 0, 0);
	return flat.passing;
}

bool passing_has_wide_integer(const struct source_type *type)
{
	scoped(flattening_deinit) struct flattening flat = { 0 };
	flatten(&flat, type, 0, 0);
	vec_for_each(scalar, &flat.scalars) {
		if (scalar->kind == ABI_INTEGER && scalar->size > 8)
			return true;
	}
	return false;
}

bool passing_place_as(const struct source_type *type, enum passing passing, bool is_result,
		      struct abi_call *call, struct abi_place *where)
{
	scoped(flattening_deinit) struct flattening
		flat = { .type = {
				 .size = type->size,
				 .is_aggregate = type->kind == SOURCE_STRUCT ||
						 (type->kind == SOURCE_ARRAY && !type->is_vector),
				 .is_complex = type->is_complex,
				 .is_nontrivial = passing == PASSED_BY_REFERENCE,
			 } };
	flatten(&flat, type, 0, 0);
	flat.type.scalars = flat.scalars.items;
	flat.type.scalar_count = flat.scalars.count;
	bool is_certain =
		(is_result ? native_abi.place_result : native_abi.place_argument)(call, &flat.type, where);
	return is_certain &&
	       (passing == PASSED_BY_REFERENCE || (passing == PASSED_BY_VALUE && !flat.is_unknown));
}
