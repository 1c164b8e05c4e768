/* Splits a location into its pieces; compute.c does the arithmetic of each. */
#include "resolve/value/describe.h"

#include <dwarf.h>
#include <string.h>

#include "arch/abi.h"
#include "resolve/dwarf/die.h"

/* The longest chain of optimized-out pointers (DW_OP_implicit_pointer) that is followed. */
#define POINTER_DEPTH_LIMIT 3

struct describer {
	struct site *site;
	Dwarf_Die *variable;
	struct description description;
	struct described *result;
	size_t depth;
};

static struct described describe_within(struct site *site, Dwarf_Die *variable, size_t depth);

static struct piece missing(enum value_status status)
{
	return (struct piece){ PIECE_MISSING, .status = status };
}

static struct piece constant_bytes(const void *bytes, size_t count)
{
	return (struct piece){ PIECE_BYTES, .bytes = bytes, .byte_count = count, .text = "a constant" };
}

static struct piece pointer_to(struct arena *arena, struct location target, int64_t offset)
{
	return (struct piece){ PIECE_POINTER, .offset = offset,
			       .target = arena_copy(arena, &target, 1, sizeof(target)) };
}

static struct piece describe_pointer(struct describer *describer, const Dwarf_Op *op)
{
	Dwarf_Die target;
	if (describer->depth == POINTER_DEPTH_LIMIT ||
	    dwarf_getlocation_die(&describer->description.attribute, op, &target))
		return missing(VALUE_OPTIMIZED_OUT);
	struct described pointee = describe_within(describer->site, &target, describer->depth + 1);
	describer->result->uses_registers |= pointee.uses_registers;
	return pointer_to(describer->site->arena, pointee.location, (int64_t)op->number2);
}

/* If the ops end by adding a constant, makes that the piece's offset, which a load adds for free. */
static void fold_offset(op_list *ops, struct piece *piece)
{
	for (size_t i = 0; i < ops->count; i++) {
		if (ops->items[i].code >= OP_SKIP && ops->items[i].code <= OP_SKIP_IF_NONZERO &&
		    i + (size_t)ops->items[i].value + 3 > ops->count)
			return;
	}
	if (ops->count < 3 || vec_last(ops)->code != OP_ADD || ops->items[ops->count - 2].code != OP_CONSTANT)
		return;
	ops->count -= 2;
	piece->offset = ops->items[ops->count].value;
	if (piece->trust.from || piece->trust.to)
		piece->trust = (struct trust){ offset_sum(piece->trust.from, piece->offset),
					       offset_sum(piece->trust.to, piece->offset) };
}

static struct piece describe_computed(struct describer *describer, const Dwarf_Op *ops, size_t count,
				      bool is_value)
{
	Dwarf_Die *variable = describer->variable;
	struct computation computation = { describer->site, .attribute = &describer->description.attribute };
	if (die_flag(variable, DW_AT_external))
		computation.linkage_name = die_linkage_name(variable) ?: dwarf_diename(variable);
	compute(&computation, ops, count);
	describer->result->uses_frame |= computation.uses_frame;
	describer->result->uses_registers |= computation.uses_registers;
	struct piece piece = { is_value ? PIECE_WORD : PIECE_MEMORY, .trust = computation.top.trust };
	if (!is_value) {
		piece.text = computation.text;
		fold_offset(&computation.ops, &piece);
	} else if (computation.ops.count == 1 && computation.ops.items[0].code == OP_CONSTANT) {
		piece.text = "a constant";
	} else if (computation.uses_caller) {
		piece.text = "recovered from the caller, where that is a known one";
	}
	piece.program = ops_finish(&computation.ops, describer->site->arena);
	vec_deinit(&computation.ops);
	return piece;
}

static struct piece describe_piece(struct describer *describer, const Dwarf_Op *ops, size_t count)
{
	uint32_t number;
	Dwarf_Block block;
	if (!count)
		return missing(VALUE_OPTIMIZED_OUT);
	if (count == 1 && operation_register(ops, &number)) {
		describer->result->uses_registers = true;
		describer->result->uses_frame |= native_abi.is_preserved(number);
		return piece_in_register(describer->site->arena, number);
	}
	if (count == 1 && (ops->atom == DW_OP_implicit_pointer || ops->atom == DW_OP_GNU_implicit_pointer))
		return describe_pointer(describer, ops);
	if (count == 1 && ops->atom == DW_OP_implicit_value) {
		if (dwarf_getlocation_implicit_value(&describer->description.attribute, ops, &block))
			return missing(VALUE_UNSUPPORTED);
		return constant_bytes(block.data, block.length);
	}
	bool is_value = ops[count - 1].atom == DW_OP_stack_value;
	return describe_computed(describer, ops, count - is_value, is_value);
}

static struct location describe_pieces(struct describer *describer)
{
	const Dwarf_Op *ops = describer->description.ops;
	scoped_vec VEC(struct piece) pieces = { 0 };
	size_t first = 0;
	for (size_t i = 0; i < describer->description.count; i++) {
		if (ops[i].atom != DW_OP_piece && ops[i].atom != DW_OP_bit_piece)
			continue;
		struct piece piece = describe_piece(describer, ops + first, i - first);
		bool in_bits = ops[i].atom == DW_OP_bit_piece;
		piece.bit_size = (uint32_t)ops[i].number * (in_bits ? 1UL : 8UL);
		piece.bit_offset = in_bits ? (uint32_t)ops[i].number2 : 0;
		if (piece.bit_size)
			vec_push(&pieces, piece);
		first = i + 1;
	}
	if (!pieces.count)
		return location_of_piece(describer->site->arena,
					 describe_piece(describer, ops, describer->description.count));
	return (struct location){ arena_copy_vec(describer->site->arena, &pieces), pieces.count };
}

static struct piece describe_constant(struct site *site, Dwarf_Die *variable, Dwarf_Attribute *constant)
{
	const struct source_type *type = site_type_of(site, variable);
	const char *text = dwarf_formstring(constant);
	Dwarf_Block block;
	Dwarf_Word number;
	if (text) {
		struct piece bytes = constant_bytes(text, strlen(text) + 1);
		return type->kind == SOURCE_POINTER
			       ? pointer_to(site->arena, location_of_piece(site->arena, bytes), 0)
			       : bytes;
	}
	if (!dwarf_formblock(constant, &block))
		return constant_bytes(block.data, block.length);
	if (dwarf_formudata(constant, &number))
		return missing(VALUE_UNSUPPORTED);
	unsigned form = dwarf_whatform(constant);
	bool is_negative = (form == DW_FORM_sdata || form == DW_FORM_implicit_const) && (int64_t)number < 0;
	uint64_t words[] = { number, is_negative ? UINT64_MAX : 0 };
	return constant_bytes(arena_copy(site->arena, words, 2, sizeof(*words)), sizeof(words));
}

static struct described describe_within(struct site *site, Dwarf_Die *variable, size_t depth)
{
	struct described result = { 0 };
	struct describer describer = { site, variable, .result = &result, .depth = depth };
	Dwarf_Attribute constant;
	if (description_at(site, variable, DW_AT_location, &describer.description))
		result.location = describe_pieces(&describer);
	else if (!dwarf_hasattr(variable, DW_AT_location) &&
		 dwarf_attr_integrate(variable, DW_AT_const_value, &constant))
		result.location =
			location_of_piece(site->arena, describe_constant(site, variable, &constant));
	else
		result.location = location_missing(site->arena, VALUE_OPTIMIZED_OUT);
	result.is_listed = describer.description.is_listed;
	return result;
}

struct described describe_as_given(struct site *site, Dwarf_Die *variable)
{
	return describe_within(site, variable, 0);
}

struct described describe_variable(struct site *site, Dwarf_Die *variable)
{
	struct described described = describe_as_given(site, variable);
	described.location = follow_stack_pointer(site, variable, described.location);
	return described;
}
