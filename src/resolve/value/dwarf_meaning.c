/*
 * DWARF can say that a value's bytes do not mean what they would in C: that they are scaled, lie behind a
 * descriptor, or are in another address space. A reader that skips such a word shows a wrong value. So the
 * table below has a verdict on every attribute, type tag and encoding of DWARF 5, and on GNU's. What is not
 * honoured makes the value `unsupported`, as does a code of a later standard.
 */
#include <dwarf.h>

#include "resolve/dwarf/die.h"
#include "resolve/value/dwarf_type.h"

/* GNAT's older way to describe a layout is a second type, which this attribute names. libdw lacks its code.
 */
#define AT_GNAT_DESCRIPTIVE_TYPE 0x2302

#define AT(name) [DW_AT_##name]
#define TAG(name) [FIRST_TAG + DW_TAG_##name]
#define ENCODING(name) [FIRST_ENCODING + DW_ATE_##name]
#define GNU(code) [FIRST_GNU + (code) % 16]

/* The table has the attributes first, and then these. */
enum {
	FIRST_TAG = 0x100,
	FIRST_ENCODING = 0x180,
	FIRST_GNU = 0x1a0,
	VERDICT_COUNT = 0x1b0,
};

enum verdict {
	UNSUPPORTED,
	HONOURED,
	IF_CONSTANT, /* It is honoured unless only the running program knows it. */
	IF_ZERO,     /* It is supported only where it says nothing unusual. */
	IF_ORDER,    /* It is honoured if it is one of the standard's byte orders. */
	HARMLESS,    /* It is about names, source text, code or the debug information itself. */
	TRANSPARENT, /* The tag only qualifies or renames another type. */
};

/* clang-format off */
static const uint8_t verdicts[VERDICT_COUNT] = {
	/* Where a value is, and what it is. */
	AT(location) = HONOURED, AT(const_value) = HONOURED, AT(type) = HONOURED, AT(signature) = HONOURED,
	AT(declaration) = HONOURED, AT(abstract_origin) = HONOURED, AT(specification) = HONOURED,
	AT(encoding) = HONOURED, AT(endianity) = IF_ORDER, AT(byte_size) = IF_CONSTANT, AT(alignment) = HONOURED,
	AT(address_class) = IF_ZERO, AT(start_scope) = IF_ZERO, AT(segment) = UNSUPPORTED,
	/* Members and variants. dwarf_members.c refuses an offset that it cannot compute, and a discr_list. */
	AT(data_member_location) = HONOURED, AT(bit_size) = IF_CONSTANT, AT(bit_offset) = IF_CONSTANT,
	AT(data_bit_offset) = IF_CONSTANT, AT(virtuality) = HONOURED, AT(discr) = HONOURED,
	AT(discr_value) = HONOURED, AT(discr_list) = UNSUPPORTED,
	/* Arrays and strings. With an upper bound that varies, the elements can still be read one by one. */
	AT(ordering) = HONOURED, AT(lower_bound) = IF_CONSTANT, AT(upper_bound) = HONOURED, AT(count) = HONOURED,
	AT(byte_stride) = IF_CONSTANT, AT(bit_stride) = IF_CONSTANT, AT(rank) = UNSUPPORTED,
	AT(data_location) = UNSUPPORTED, AT(allocated) = UNSUPPORTED, AT(associated) = UNSUPPORTED,
	AT(threads_scaled) = UNSUPPORTED, AT(string_length) = UNSUPPORTED,
	AT(string_length_bit_size) = UNSUPPORTED, AT(string_length_byte_size) = UNSUPPORTED,
	/* Scaled, decimal and biased numbers, and pointers to members. */
	AT(binary_scale) = IF_ZERO, AT(decimal_scale) = IF_ZERO, AT(small) = UNSUPPORTED,
	AT(decimal_sign) = UNSUPPORTED, AT(digit_count) = UNSUPPORTED, AT(picture_string) = UNSUPPORTED,
	GNU(DW_AT_GNU_bias) = IF_ZERO, GNU(DW_AT_GNU_numerator) = UNSUPPORTED,
	GNU(DW_AT_GNU_denominator) = UNSUPPORTED, GNU(AT_GNAT_DESCRIPTIVE_TYPE) = UNSUPPORTED,
	AT(use_location) = UNSUPPORTED,
	/* How values are passed; see passing.c and calling.c. */
	AT(calling_convention) = HONOURED, AT(prototyped) = HONOURED, AT(deleted) = HONOURED,
	AT(defaulted) = HONOURED, AT(artificial) = HONOURED, AT(external) = HONOURED, AT(language) = HONOURED,
	AT(frame_base) = HONOURED,
	/* A parameter's location leads to its value, however it was passed. An absent one has a null address. */
	AT(variable_parameter) = HARMLESS, AT(is_optional) = HARMLESS, AT(default_value) = HARMLESS,
	/* Names and source text. */
	AT(name) = HARMLESS, AT(linkage_name) = HARMLESS, AT(description) = HARMLESS, AT(use_UTF8) = HARMLESS,
	AT(identifier_case) = HARMLESS, AT(decl_file) = HARMLESS, AT(decl_line) = HARMLESS,
	AT(decl_column) = HARMLESS, AT(visibility) = HARMLESS, AT(accessibility) = HARMLESS, AT(friend) = HARMLESS,
	AT(mutable) = HARMLESS, AT(explicit) = HARMLESS, AT(const_expr) = HARMLESS, AT(enum_class) = HARMLESS,
	AT(export_symbols) = HARMLESS, AT(extension) = HARMLESS, AT(import) = HARMLESS,
	AT(containing_type) = HARMLESS, AT(common_reference) = HARMLESS, AT(namelist_item) = HARMLESS,
	/* Code. */
	AT(low_pc) = HARMLESS, AT(high_pc) = HARMLESS, AT(ranges) = HARMLESS, AT(entry_pc) = HARMLESS,
	AT(inline) = HARMLESS, AT(return_addr) = HARMLESS, AT(static_link) = HARMLESS, AT(trampoline) = HARMLESS,
	AT(vtable_elem_location) = HARMLESS, AT(object_pointer) = HARMLESS, AT(elemental) = HARMLESS,
	AT(pure) = HARMLESS, AT(recursive) = HARMLESS, AT(main_subprogram) = HARMLESS, AT(noreturn) = HARMLESS,
	AT(reference) = HARMLESS, AT(rvalue_reference) = HARMLESS, AT(priority) = HARMLESS,
	[DW_AT_call_column ... DW_AT_call_line] = HARMLESS,
	[DW_AT_call_all_calls ... DW_AT_call_data_value] = HARMLESS,
	/* The debug information itself. */
	AT(sibling) = HARMLESS, AT(stmt_list) = HARMLESS, AT(comp_dir) = HARMLESS, AT(producer) = HARMLESS,
	AT(base_types) = HARMLESS, AT(macro_info) = HARMLESS, AT(macros) = HARMLESS, AT(dwo_name) = HARMLESS,
	AT(str_offsets_base) = HARMLESS, AT(addr_base) = HARMLESS, AT(rnglists_base) = HARMLESS,
	AT(loclists_base) = HARMLESS,

	TAG(base_type) = HONOURED, TAG(enumeration_type) = HONOURED, TAG(subrange_type) = HONOURED,
	TAG(pointer_type) = HONOURED, TAG(reference_type) = HONOURED, TAG(rvalue_reference_type) = HONOURED,
	TAG(array_type) = HONOURED, TAG(string_type) = HONOURED, TAG(structure_type) = HONOURED,
	TAG(class_type) = HONOURED, TAG(union_type) = HONOURED, TAG(variant_part) = HONOURED,
	TAG(variant) = HONOURED, TAG(member) = HONOURED, TAG(inheritance) = HONOURED, TAG(variable) = HONOURED,
	TAG(constant) = HONOURED, TAG(formal_parameter) = HONOURED,
	TAG(typedef) = TRANSPARENT, TAG(template_alias) = TRANSPARENT, TAG(const_type) = TRANSPARENT,
	TAG(volatile_type) = TRANSPARENT, TAG(restrict_type) = TRANSPARENT, TAG(atomic_type) = TRANSPARENT,
	TAG(immutable_type) = TRANSPARENT, TAG(packed_type) = TRANSPARENT,
	TAG(shared_type) = UNSUPPORTED, TAG(coarray_type) = UNSUPPORTED, TAG(dynamic_type) = UNSUPPORTED,
	TAG(generic_subrange) = UNSUPPORTED, TAG(set_type) = UNSUPPORTED, TAG(file_type) = UNSUPPORTED,
	TAG(interface_type) = UNSUPPORTED, TAG(ptr_to_member_type) = UNSUPPORTED,
	TAG(subroutine_type) = UNSUPPORTED, TAG(unspecified_type) = UNSUPPORTED,

	ENCODING(boolean) = HONOURED, ENCODING(signed) = HONOURED, ENCODING(signed_char) = HONOURED,
	ENCODING(unsigned) = HONOURED, ENCODING(unsigned_char) = HONOURED, ENCODING(UTF) = HONOURED,
	ENCODING(UCS) = HONOURED, ENCODING(ASCII) = HONOURED, ENCODING(address) = HONOURED,
	ENCODING(float) = HONOURED, ENCODING(complex_float) = HONOURED,
	ENCODING(imaginary_float) = UNSUPPORTED, ENCODING(decimal_float) = UNSUPPORTED,
	ENCODING(signed_fixed) = UNSUPPORTED, ENCODING(unsigned_fixed) = UNSUPPORTED,
	ENCODING(packed_decimal) = UNSUPPORTED, ENCODING(numeric_string) = UNSUPPORTED,
	ENCODING(edited) = UNSUPPORTED,
};
/* clang-format on */

/*
 * Of the vendors' attributes, only those for GNAT change a meaning, besides DW_AT_GNU_vector, which is
 * honoured. Their tags and encodings, such as gcc's for complex integers, are all unsupported.
 */
static enum verdict attribute_verdict(unsigned code)
{
	if (code >= AT_GNAT_DESCRIPTIVE_TYPE && code <= DW_AT_GNU_bias)
		return verdicts[FIRST_GNU + code % 16];
	return code >= DW_AT_lo_user ? HARMLESS : code < FIRST_TAG ? verdicts[code] : UNSUPPORTED;
}

static enum verdict tag_verdict(Dwarf_Die *die)
{
	unsigned tag = (unsigned)dwarf_tag(die);
	return tag < FIRST_ENCODING - FIRST_TAG ? verdicts[FIRST_TAG + tag] : UNSUPPORTED;
}

static int judge_attribute(Dwarf_Attribute *attribute, void *context)
{
	(void)context;
	enum verdict verdict = attribute_verdict(dwarf_whatattr(attribute));
	Dwarf_Word number = 0;
	bool is_constant = !dwarf_formudata(attribute, &number);
	bool is_supported = verdict == IF_CONSTANT ? is_constant
			    : verdict == IF_ZERO   ? is_constant && !number
			    : verdict == IF_ORDER  ? is_constant && number <= DW_END_little
						   : verdict != UNSUPPORTED;
	if (dwarf_whatattr(attribute) == DW_AT_encoding)
		is_supported = number < FIRST_GNU - FIRST_ENCODING && verdicts[FIRST_ENCODING + number];
	return is_supported ? DWARF_CB_OK : DWARF_CB_ABORT;
}

bool die_is_understood(Dwarf_Die *die)
{
	return tag_verdict(die) != UNSUPPORTED && dwarf_getattrs(die, judge_attribute, NULL, 0) == 1;
}

bool die_is_transparent(Dwarf_Die *type)
{
	return tag_verdict(type) == TRANSPARENT && die_is_understood(type) &&
	       !dwarf_hasattr(type, DW_AT_endianity);
}
