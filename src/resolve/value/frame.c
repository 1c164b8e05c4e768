/* Finds the frame of the function at a site, from call frame information. */
#include <dwarf.h>
#include <inttypes.h>

#include "arch/abi.h"
#include "resolve/value/site.h"

/*
 * Locals this near a frame pointer, and arguments this near the CFA, are read with no check of the address.
 */
#define TRUSTED_LOCALS 16384
#define TRUSTED_ARGUMENTS 256

static void base_on_register(struct site *site, uint32_t number, int64_t offset)
{
	if (!native_abi.register_name(number) || native_abi.is_vector(number) || offset < 0 ||
	    offset > INT32_MAX)
		return;
	scoped_vec op_list ops = { 0 };
	site_push_register(site, number, &ops);
	site->frame.base = ops_finish(&ops, site->arena);
	site->frame.base_register = (int)number;
	site->frame.offset = offset;
	/* Hand-written code keeps its CFA in other registers too, such as one that points at a jmp_buf. */
	if (number == native_abi.stack_pointer)
		site->frame.trust = (struct trust){ -native_abi.red_zone, offset + TRUSTED_ARGUMENTS };
	else if (native_abi.is_preserved(number))
		site->frame.trust = (struct trust){ -TRUSTED_LOCALS, offset + TRUSTED_ARGUMENTS };
}

/* A function that realigns its stack stores its CFA in its frame. */
static void base_on_slot(struct site *site, uint32_t number, int64_t offset)
{
	scoped_vec op_list ops = { 0 };
	if (!native_abi.is_preserved(number) || offset < -TRUSTED_LOCALS || offset > 0)
		return;
	site_push_register(site, number, &ops);
	ops_add(&ops, OP_LOAD, .size = 8, .value = offset);
	site->frame.base = ops_finish(&ops, site->arena);
}

static void read_rules(struct site *site)
{
	Dwarf_CFI *table = object_frames(site->object);
	Dwarf_Frame **rules = &site->frame.rules;
	if (!table || dwarf_cfi_addrframe(table, site->place.address, rules)) {
		table = site_scopes(site)->count ? dwarf_getcfi(debug_info_dwarf(site->debug)) : NULL;
		if (!table || dwarf_cfi_addrframe(table, site->place.address, rules))
			return;
	}
	Dwarf_Op *ops;
	size_t count;
	if (dwarf_frame_cfa(*rules, &ops, &count) || !count)
		return;
	bool is_based = ops[0].atom >= DW_OP_breg0 && ops[0].atom <= DW_OP_breg31;
	if (count == 1 && ops[0].atom == DW_OP_bregx)
		base_on_register(site, (uint32_t)ops[0].number, (int64_t)ops[0].number2);
	else if (count == 1 && is_based)
		base_on_register(site, ops[0].atom - DW_OP_breg0, (int64_t)ops[0].number);
	else if (count == 2 && is_based && ops[1].atom == DW_OP_deref)
		base_on_slot(site, ops[0].atom - DW_OP_breg0, (int64_t)ops[0].number);
}

const struct frame *site_frame(struct site *site)
{
	if (site->knows_frame)
		return &site->frame;
	site->knows_frame = true;
	site->frame.base_register = -1;
	if (site_is_first_instruction(site) && !site->callee)
		base_on_register(site, native_abi.stack_pointer, native_abi.cfa_at_entry);
	else if (site->object)
		read_rules(site);
	return &site->frame;
}

bool site_frame_is_unmade(struct site *site)
{
	const struct frame *frame = site_frame(site);
	Dwarf_CFI *table = object_frames(site->object);
	scoped_free Dwarf_Frame *rules = NULL;
	Dwarf_Addr start;
	Dwarf_Addr end;
	if (frame->base_register != (int)native_abi.stack_pointer ||
	    frame->offset != native_abi.cfa_at_entry || !table ||
	    dwarf_cfi_addrframe(table, site->place.function, &rules) ||
	    dwarf_frame_info(rules, &start, &end, NULL) < 0)
		return false;
	/* One rule covers all of a function that never makes a frame. */
	Dwarf_Die *function = site_outer_function(site);
	return function && dwarf_haspc(function, end) > 0;
}

struct piece site_frame_memory(struct site *site, int64_t offset)
{
	const struct frame *frame = site_frame(site);
	if (!frame->base.count)
		return (struct piece){ PIECE_MISSING, .status = VALUE_UNSUPPORTED };
	struct piece piece = { PIECE_MEMORY, .program = frame->base,
			       .offset = offset_sum(frame->offset, offset), .trust = frame->trust };
	piece.text = frame->base_register < 0
			     ? "in the frame"
			     : arena_format(site->arena, "at %s%+" PRId64,
					    native_abi.register_name((uint32_t)frame->base_register),
					    piece.offset);
	return piece;
}

/* Gives a register's value in the caller: from the callee's frame if the callee has saved it there. */
static void push_callers_register(struct site *callee, uint32_t number, op_list *ops)
{
	const struct frame *frame = site_frame(callee);
	Dwarf_Op space[3];
	Dwarf_Op *rule = NULL;
	size_t count = 0;
	if (!frame->base.count || (number != native_abi.stack_pointer && !native_abi.is_preserved(number)) ||
	    (frame->rules && dwarf_frame_register(frame->rules, (int)number, space, &rule, &count))) {
		ops_add(ops, OP_FAIL, .index = VALUE_OPTIMIZED_OUT);
	} else if (number == native_abi.stack_pointer) {
		ops_append(ops, frame->base);
		ops_apply_constant(ops, OP_ADD, frame->offset);
	} else if (!count) {
		site_push_register(callee, number, ops);
	} else if (count == 2 && rule[0].atom == DW_OP_call_frame_cfa && rule[1].atom == DW_OP_plus_uconst) {
		struct piece saved = site_frame_memory(callee, (int64_t)rule[1].number);
		location_push_bits(location_of_piece(callee->arena, saved), 0, 64, 0, ops);
	} else {
		ops_add(ops, OP_FAIL, .index = VALUE_UNSUPPORTED);
	}
}

void site_push_register(struct site *site, uint32_t number, op_list *ops)
{
	if (site->callee)
		push_callers_register(site->callee, number, ops);
	else if (!native_abi.register_name(number) || native_abi.is_extended(number))
		ops_add(ops, OP_FAIL, .index = VALUE_UNSUPPORTED);
	else
		ops_add(ops, native_abi.is_vector(number) ? OP_VECTOR : OP_REGISTER, .index = number);
}
