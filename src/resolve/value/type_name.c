/* Spells a type as its source would. */
#include <dwarf.h>
#include <string.h>

#include "base/buffer.h"
#include "resolve/dwarf/die.h"
#include "resolve/value/dwarf_type.h"

/* How many DIEs one name may visit; damaged types may have cycles. */
#define VISIT_LIMIT 64

struct speller {
	const struct type_table *table;
	struct arena *arena;
	size_t visited;
};

static const char *spell(struct speller *speller, Dwarf_Die *type, const char *declarator);

static const char *spell_target(struct speller *speller, Dwarf_Die *owner, const char *declarator)
{
	Dwarf_Die target;
	return spell(speller, die_type(owner, &target) ? &target : NULL, declarator);
}

static const char *joined(struct speller *speller, const char *first, const char *declarator)
{
	return arena_format(speller->arena, "%s%s%s", first, *declarator && *declarator != '[' ? " " : "",
			    declarator);
}

static const char *spell_named(struct speller *speller, Dwarf_Die *type, const char *declarator)
{
	int tag = dwarf_tag(type);
	const char *keyword = tag == DW_TAG_union_type	       ? "union"
			      : tag == DW_TAG_enumeration_type ? "enum"
							       : "struct";
	const char *name = dwarf_diename(type);
	if (!name)
		return joined(speller, arena_format(speller->arena, "%s {...}", keyword), declarator);
	if (tag == DW_TAG_base_type || tag == DW_TAG_pointer_type)
		return joined(speller, name, declarator);
	if (die_is_in_c(type))
		return joined(speller, tag == DW_TAG_typedef ? name : joined(speller, keyword, name),
			      declarator);
	scoped_free char *qualified = die_qualified_name(type);
	return joined(speller, qualified, declarator);
}

static const char *spell_qualified(struct speller *speller, Dwarf_Die *type, const char *qualifier,
				   const char *declarator)
{
	Dwarf_Die target;
	int tag = die_type(type, &target) ? dwarf_tag(&target) : 0;
	if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type)
		return spell(speller, &target, joined(speller, qualifier, declarator));
	const char *rest = spell_target(speller, type, declarator);
	return strncmp(rest, qualifier, strlen(qualifier)) ? joined(speller, qualifier, rest) : rest;
}

/* An array's bounds, or a function's parameters. */
static const char *spell_suffixed(struct speller *speller, Dwarf_Die *type, const char *declarator)
{
	bool is_function = dwarf_tag(type) == DW_TAG_subroutine_type;
	scoped(buffer_deinit) struct buffer text = { 0 };
	buffer_format(&text, *declarator == '*' || *declarator == '&' ? "(%s)%s" : "%s%s", declarator,
		      is_function ? "(" : "");
	const char *separator = "";
	die_for_each_child(child, type) {
		int tag = dwarf_tag(&child);
		if (tag == DW_TAG_subrange_type)
			buffer_append_text(&text, dimension_text(dwarf_dimension(speller->table, &child),
								 speller->arena));
		else
			buffer_format(&text, "%s%s", separator,
				      tag == DW_TAG_formal_parameter ? spell_target(speller, &child, "")
								     : "...");
		separator = ", ";
	}
	buffer_append_text(&text, is_function ? ")" : "");
	return spell_target(speller, type, buffer_text(&text));
}

static const char *spell(struct speller *speller, Dwarf_Die *type, const char *declarator)
{
	if (!type || ++speller->visited > VISIT_LIMIT)
		return joined(speller, type ? "..." : "void", declarator);
	int tag = dwarf_tag(type);
	const char *sign = tag == DW_TAG_pointer_type ? "*" : tag == DW_TAG_reference_type ? "&" : "&&";
	switch (dwarf_diename(type) ? 0 : tag) {
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return spell_target(speller, type, arena_format(speller->arena, "%s%s", sign, declarator));
	case DW_TAG_const_type:
		return spell_qualified(speller, type, "const", declarator);
	case DW_TAG_volatile_type:
		return spell_qualified(speller, type, "volatile", declarator);
	case DW_TAG_atomic_type:
		return spell_qualified(speller, type, "_Atomic", declarator);
	case DW_TAG_restrict_type:
	case DW_TAG_subrange_type:
		return spell_target(speller, type, declarator);
	case DW_TAG_array_type:
	case DW_TAG_subroutine_type:
		return spell_suffixed(speller, type, declarator);
	case DW_TAG_string_type:
		return joined(speller, "character string", declarator);
	case DW_TAG_set_type:
		return joined(speller, "set", declarator);
	case DW_TAG_ptr_to_member_type:
		return joined(speller, "pointer to a member", declarator);
	default:
		return spell_named(speller, type, declarator);
	}
}

const char *dwarf_type_name(const struct source_type *type)
{
	return spell(&(struct speller){ type->dwarf->table, .arena = &type->dwarf->table->arena },
		     &type->dwarf->declared, "");
}
