/* Reads the members of structs, and the variants of enums and records. */
#include <dwarf.h>
#include <string.h>

#include "base/cursor.h"
#include "base/vec.h"
#include "resolve/dwarf/die.h"
#include "resolve/value/dwarf_type.h"

#define VARIANT_DEPTH_LIMIT 8

typedef VEC(struct source_member) member_list;

static const struct source_type opaque = { SOURCE_OPAQUE, .name = "unreadable" };

/* The Itanium C++ ABI finds a virtual base so: dup, deref, a constant, minus, deref, plus. */
static bool read_vtable_slot(const Dwarf_Op *ops, size_t count, int64_t *slot)
{
	if (count != 6 || ops[0].atom != DW_OP_dup || ops[1].atom != DW_OP_deref ||
	    ops[3].atom != DW_OP_minus || ops[4].atom != DW_OP_deref || ops[5].atom != DW_OP_plus)
		return false;
	bool is_literal = ops[2].atom >= DW_OP_lit0 && ops[2].atom <= DW_OP_lit31;
	*slot = -(int64_t)(uint16_t)(is_literal ? (uint64_t)ops[2].atom - DW_OP_lit0 : ops[2].number);
	return *slot;
}

static bool read_offset(Dwarf_Die *die, struct source_member *member)
{
	Dwarf_Attribute location;
	Dwarf_Op *ops;
	size_t count;
	Dwarf_Word offset = 0;
	if (dwarf_attr(die, DW_AT_data_member_location, &location) && dwarf_formudata(&location, &offset)) {
		if (dwarf_getlocation(&location, &ops, &count))
			return false;
		if (count != 1 || ops[0].atom != DW_OP_plus_uconst)
			return read_vtable_slot(ops, count, &member->vtable_slot);
		offset = ops[0].number;
	}
	member->bit_offset = 8 * offset + die_number(die, DW_AT_data_bit_offset);
	member->bit_size = (uint32_t)die_number(die, DW_AT_bit_size);
	if (dwarf_hasattr(die,
			  DW_AT_bit_offset)) { /* which counts from the highest bit of its unit of storage */
		uint64_t storage = dwarf_hasattr(die, DW_AT_byte_size) ? die_number(die, DW_AT_byte_size)
								       : member->type->size;
		member->bit_offset += 8 * storage - die_number(die, DW_AT_bit_offset) - member->bit_size;
	}
	return !member->bit_size || (member->bit_size <= 64 && source_type_is_integral(member->type));
}

static void add_member(const struct source_type *owner, Dwarf_Die *die, const struct source_variant *variant,
		       member_list *members)
{

	struct source_member member = { .type = source_type_of(owner->dwarf->table, owner->dwarf->debug, die),
					.variant = variant };
	member.is_base = dwarf_tag(die) == DW_TAG_inheritance;
	member.name = member.is_base ? NULL : dwarf_diename(die);
	member.is_artificial = die_flag(die, DW_AT_artificial);
	if (!read_offset(die, &member) || member.bit_offset > 8 * owner->size)
		member = (struct source_member){ member.name, .type = &opaque };
	vec_push(members, member);
}

static bool has_big_endian_member(const struct source_type *owner)
{
	die_for_each_child(child, &owner->dwarf->die) {
		if (dwarf_tag(&child) != DW_TAG_member)
			continue;
		const struct source_type *type =
			source_type_of(owner->dwarf->table, owner->dwarf->debug, &child);
		/* In Ada, an array has an order of its own. */
		if ((die_is_in_c(&child) ? source_type_innermost(type) : type)->is_big_endian)
			return true;
	}
	return false;
}

/* The lowest `size` bytes of the tag that selects a variant. One of 128 bits is given as a block. */
static uint64_t tag_of(Dwarf_Die *variant, uint64_t size)
{
	Dwarf_Attribute tag;
	Dwarf_Block block;
	if (dwarf_formblock(dwarf_attr(variant, DW_AT_discr_value, &tag), &block))
		return die_number(variant, DW_AT_discr_value) & (UINT64_MAX >> (64 - 8 * size));
	struct cursor bytes = cursor_over(block.data, block.length);
	return cursor_unsigned(&bytes, size);
}

/* Gives NULL if there is only one variant. Returns false if Sonde cannot tell when this one is present. */
static bool read_variant(const struct source_type *owner, Dwarf_Die *part, Dwarf_Die *die,
			 const struct source_variant **found)
{
	struct arena *arena = &owner->dwarf->table->arena;
	struct source_variant variant = { .is_default = !dwarf_hasattr(die, DW_AT_discr_value) };
	Dwarf_Attribute link;
	Dwarf_Die tag;
	*found = NULL;
	if (!dwarf_formref_die(dwarf_attr(part, DW_AT_discr, &link), &tag))
		return true;
	struct source_member stored = { .type = source_type_of(owner->dwarf->table, owner->dwarf->debug,
							       &tag) };
	if (!read_offset(&tag, &stored) || stored.bit_size || stored.type->kind == SOURCE_OPAQUE ||
	    has_big_endian_member(owner))
		return false;
	variant.tag_offset = stored.bit_offset / 8;
	variant.tag_size = MAX(MIN(stored.type->size, 8), 1);
	scoped_vec VEC(uint64_t) tags = { 0 };
	die_for_each_child(other, part) {
		if (variant.is_default && dwarf_tag(&other) == DW_TAG_variant && !die_is_understood(&other))
			return false;
		if (variant.is_default ? dwarf_hasattr(&other, DW_AT_discr_value) : other.addr == die->addr)
			vec_push(&tags, tag_of(&other, variant.tag_size));
	}
	variant.tags = arena_copy_vec(arena, &tags);
	variant.tag_count = tags.count;
	*found = arena_copy(arena, &variant, 1, sizeof(variant));
	return true;
}

/* A variant within a variant depends on two tags, and its members are unsupported. */
static void add_variants(const struct source_type *owner, Dwarf_Die *part, size_t depth, member_list *members)
{
	die_for_each_child(die, part) {
		const struct source_variant *variant = NULL;
		if (dwarf_tag(&die) != DW_TAG_variant)
			continue;
		bool is_known = !depth && read_variant(owner, part, &die, &variant);
		Dwarf_Die member;
		for (int status = dwarf_child(&die, &member); !status;
		     status = dwarf_siblingof(&member, &member)) {
			if (dwarf_tag(&member) == DW_TAG_variant_part && depth < VARIANT_DEPTH_LIMIT)
				add_variants(owner, &member, depth + 1, members);
			else if (dwarf_tag(&member) == DW_TAG_member && is_known)
				add_member(owner, &member, variant, members);
			else if (dwarf_tag(&member) == DW_TAG_member)
				vec_push(members,
					 (struct source_member){ dwarf_diename(&member), .type = &opaque });
		}
	}
}

/* gcc marks the byte order of a struct only on its members' base types, and not on its enums and ranges. */
static void spread_byte_order(const struct source_type *owner, member_list *members)
{
	bool is_checked = false;
	vec_for_each(member, members) {
		const struct source_type *number =
			die_is_in_c(&owner->dwarf->die) ? source_type_innermost(member->type) : member->type;
		if (number->kind < SOURCE_INTEGER || number->kind > SOURCE_ENUM || !number->dwarf ||
		    dwarf_tag(&number->dwarf->die) == DW_TAG_base_type)
			continue;
		if (!is_checked && !has_big_endian_member(owner))
			return;
		is_checked = true;
		member->type = source_type_big_endian(owner->dwarf->table, member->type);
	}
}

void dwarf_type_read_members(struct source_type *type)
{
	scoped_vec member_list members = { 0 };
	scoped_vec member_list statics = { 0 };
	die_for_each_child(child, &type->dwarf->die) {
		int tag = dwarf_tag(&child);
		bool is_static =
			dwarf_hasattr(&child, DW_AT_declaration) || dwarf_hasattr(&child, DW_AT_external);
		if (tag == DW_TAG_inheritance || (tag == DW_TAG_member && !is_static))
			add_member(type, &child, NULL, &members);
		else if (tag == DW_TAG_variant_part)
			add_variants(type, &child, 0, &members);
		else if ((tag == DW_TAG_member || tag == DW_TAG_variable) && dwarf_diename(&child))
			vec_push(&statics,
				 (struct source_member){ dwarf_diename(&child), &opaque, .is_static = true });
	}
	spread_byte_order(type, &members);
	if (members.count > 1 && !vec_last(&members)->type->first_index &&
	    vec_last(&members)->type->kind == SOURCE_ARRAY && vec_last(&members)->type->count == 1) {
		struct source_type tail = *vec_last(&members)->type;
		tail.may_extend = true;
		vec_last(&members)->type = source_type_new(&type->dwarf->table->arena, tail);
	}
	for (size_t i = 0; members.count && members.items[0].is_base && i < statics.count; i++)
		vec_push(&members, statics.items[i]);
	type->members = arena_copy_vec(&type->dwarf->table->arena, &members);
	type->member_count = members.count;
}
