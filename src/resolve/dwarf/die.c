#include "resolve/dwarf/die.h"

#include "base/buffer.h"
#include "resolve/dwarf/unit.h"

#define ORIGIN_CHAIN_LIMIT 16

uint64_t die_number(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &number) ? 0 : number;
}

bool die_flag(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	bool flag;
	return !dwarf_formflag(dwarf_attr_integrate(die, attribute, &found), &flag) && flag;
}

const char *die_text(Dwarf_Die *die, unsigned attribute)
{
	Dwarf_Attribute found;
	return dwarf_formstring(dwarf_attr_integrate(die, attribute, &found));
}

bool attribute_is_list(Dwarf_Attribute *attribute)
{
	unsigned form = dwarf_whatform(attribute);
	return form == DW_FORM_sec_offset || form == DW_FORM_loclistx || form == DW_FORM_data4 ||
	       form == DW_FORM_data8;
}

const char *die_linkage_name(Dwarf_Die *die)
{
	return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_MIPS_linkage_name);
}

bool die_follow(Dwarf_Attribute *reference, Dwarf_Die *target)
{
	return dwarf_formref_die(reference, target) || package_follow_signature(reference, target);
}

Dwarf_Die die_origin(Dwarf_Die *die)
{
	Dwarf_Die origin = *die;
	for (int i = 0; i < ORIGIN_CHAIN_LIMIT; i++) {
		Dwarf_Attribute link;
		Dwarf_Die next;
		if ((!dwarf_attr(&origin, DW_AT_abstract_origin, &link) &&
		     !dwarf_attr(&origin, DW_AT_specification, &link)) ||
		    !dwarf_formref_die(&link, &next))
			break;
		origin = next;
	}
	return origin;
}

Dwarf_Die die_unit(Dwarf_Die *die)
{
	Dwarf_Die unit;
	return dwarf_diecu(die, &unit, NULL, NULL) ? unit : *die;
}

bool die_is_record(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* DIEs do not point to their parents, but a DIE's descendants all lie between it and its next sibling. */
bool die_descend(Dwarf_Die *scope, const Dwarf_Die *target)
{
	bool found = false;
	Dwarf_Die parent = *scope;
	die_for_each_child(child, &parent) {
		if (child.addr > target->addr)
			break;
		*scope = child;
		found = true;
	}
	return found && scope->addr != target->addr;
}

char *die_qualified_name(Dwarf_Die *die)
{
	struct buffer name = { 0 };
	Dwarf_Die origin = die_origin(die);
	for (Dwarf_Die scope = die_unit(&origin); die_descend(&scope, &origin);) {
		const char *part = dwarf_diename(&scope);
		if (!part && dwarf_tag(&scope) == DW_TAG_namespace)
			part = "(anonymous namespace)";
		if (part)
			buffer_format(&name, "%s::", part);
	}
	buffer_append_text(&name, dwarf_diename(die) ?: "");
	return buffer_take_text(&name);
}

int die_language(Dwarf_Die *die)
{
	Dwarf_Die origin = die_origin(die);
	Dwarf_Die units[] = { die_unit(&origin), die_unit(die) };
	int language = dwarf_srclang(&units[0]) > 0 ? dwarf_srclang(&units[0]) : dwarf_srclang(&units[1]);
	return MAX(language, 0);
}

const char *die_producer(Dwarf_Die *die)
{
	Dwarf_Die unit = die_unit(die);
	return die_text(&unit, DW_AT_producer) ?: "";
}

bool die_is_in_c(Dwarf_Die *die)
{
	Dwarf_Die unit = die_unit(die);
	int language = dwarf_srclang(&unit);
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11 || language == DW_LANG_Mips_Assembler;
}
