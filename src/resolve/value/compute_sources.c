/* The operations of a DWARF expression that push a new word: constants, registers, addresses, entry values.
 */
#include <dwarf.h>
#include <inttypes.h>

#include "arch/abi.h"
#include "resolve/value/globals.h"
#include "resolve/value/machine.h"

static void push_constant(struct machine *machine, uint64_t number)
{
	ops_add(machine->ops, OP_CONSTANT, .value = (int64_t)number);
	machine_push(machine, generic);
}

/* Removes the last op and gives its value, if it is a constant and no branch lands after it. */
static bool take_constant(struct machine *machine, int64_t *number)
{
	if (machine->ops->count <= machine->landing || vec_last(machine->ops)->code != OP_CONSTANT)
		return false;
	*number = machine->ops->items[--machine->ops->count].value;
	return true;
}

static void push_address(struct machine *machine, struct piece memory)
{
	if (memory.kind != PIECE_MEMORY) {
		machine_fail(machine, memory.status);
		return;
	}
	ops_append(machine->ops, memory.program);
	machine->landing = machine->ops->count;
	machine_push(machine, (struct slot){ SLOT_GENERIC, 8, memory.trust });
	machine_add_offset(machine, memory.offset);
	machine->computation->text = memory.text;
}

bool operation_register(const Dwarf_Op *op, uint32_t *number)
{
	*number = op->atom == DW_OP_regx ? (uint32_t)op->number : (uint32_t)op->atom - DW_OP_reg0;
	return op->atom == DW_OP_regx || (op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31);
}

static void push_based(struct machine *machine, uint32_t number, int64_t offset)
{
	struct site *site = machine->site;
	struct slot slot = generic;
	site_push_register(site, number, machine->ops);
	machine->computation->uses_registers = true;
	if (number == native_abi.stack_pointer || native_abi.is_preserved(number)) {
		machine->computation->uses_frame = true;
		if (site_frame(site)->base_register == (int)number)
			slot.trust = site_frame(site)->trust;
	}
	machine_push(machine, slot);
	machine_add_offset(machine, offset);
	if (native_abi.register_name(number))
		machine->computation->text =
			arena_format(site->arena, "at %s%+" PRId64, native_abi.register_name(number), offset);
}

static void push_in_frame(struct machine *machine, int64_t offset)
{
	machine->computation->uses_frame = machine->computation->uses_registers = true;
	push_address(machine, site_frame_memory(machine->site, offset));
}

/* LLVM counts from the CFA in a function that probes its stack, as Rust's do if their frames exceed a page.
 */
static bool is_offset_from_cfa(const struct description *base)
{
	return base->count == 3 && base->ops[0].atom == DW_OP_call_frame_cfa &&
	       base->ops[1].atom == DW_OP_consts && base->ops[2].atom == DW_OP_plus;
}

static void push_frame_based(struct machine *machine, int64_t offset)
{
	struct site *site = machine->site;
	Dwarf_Die *function = site_outer_function(site);
	struct description base;
	uint32_t number;
	bool has_base = function && description_at(site, function, DW_AT_frame_base, &base);
	if (has_base && is_offset_from_cfa(&base))
		push_in_frame(machine, offset_sum((int64_t)base.ops[1].number, offset));
	else if (!has_base || base.count != 1)
		machine_fail(machine, VALUE_UNSUPPORTED);
	else if (base.ops->atom == DW_OP_call_frame_cfa)
		push_in_frame(machine, offset);
	else if (base.ops->atom >= DW_OP_breg0 && base.ops->atom <= DW_OP_breg31)
		push_based(machine, base.ops->atom - DW_OP_breg0,
			   offset_sum((int64_t)base.ops->number, offset));
	else if (!operation_register(base.ops, &number))
		machine_fail(machine, VALUE_UNSUPPORTED);
	/* The register does not yet, or no longer, point at this function's frame. */
	else if (number == native_abi.stack_pointer
			 ? site_frame_is_unmade(site)
			 : site_frame(site)->base_register == (int)native_abi.stack_pointer)
		machine_fail(machine, VALUE_NOT_IN_SCOPE);
	else
		push_based(machine, number, offset);
	machine->computation->uses_frame = machine->computation->uses_registers = true;
}

/* An address or a constant in the unit's table. */
static uint64_t indexed(struct machine *machine, const Dwarf_Op *op)
{
	Dwarf_Attribute entry;
	Dwarf_Addr number = 0;
	if (dwarf_getlocation_attr(machine->computation->attribute, op, &entry) ||
	    (dwarf_formaddr(&entry, &number) && dwarf_formudata(&entry, &number)))
		machine_fail(machine, VALUE_UNSUPPORTED);
	return number;
}

static void push_static(struct machine *machine, uint64_t address)
{
	/* The linker leaves 0 or -1 for what it has discarded. Only a kernel lies in the upper half. */
	if (!address || ((int64_t)address < 0 && !object_segment_at(machine->site->object, address)))
		machine_fail(machine, VALUE_OPTIMIZED_OUT);
	else
		push_address(machine, global_at(machine->site, machine->computation->linkage_name, address));
}

void machine_push_thread_local(struct machine *machine)
{
	int64_t offset;
	machine_pop(machine);
	if (take_constant(machine, &offset))
		push_address(machine, thread_local_at(machine->site, machine->site->object,
						      machine->computation->linkage_name, (uint64_t)offset));
	else
		machine_fail(machine, VALUE_UNSUPPORTED);
}

static void push_typed_constant(struct machine *machine, const Dwarf_Op *op)
{
	struct slot type = machine_type_of(machine, machine->computation->attribute, op);
	Dwarf_Attribute constant;
	Dwarf_Block block;
	if (dwarf_getlocation_attr(machine->computation->attribute, op, &constant) ||
	    dwarf_formblock(&constant, &block)) {
		machine_fail(machine, VALUE_UNSUPPORTED);
		return;
	}
	struct cursor bytes = cursor_over(block.data, block.length);
	ops_add(machine->ops, OP_CONSTANT, .value = (int64_t)cursor_unsigned(&bytes, type.size));
	machine_push_narrowed(machine, type);
}

static bool is_typed_register(const Dwarf_Op *op)
{
	return op->atom == DW_OP_regval_type || op->atom == DW_OP_GNU_regval_type;
}

static void push_on_entry(struct machine *machine, const Dwarf_Op *op)
{
	struct computation *computation = machine->computation;
	struct slot type = generic;
	Dwarf_Attribute inner;
	Dwarf_Die removed;
	Dwarf_Op *ops;
	size_t count;
	uint32_t number;
	computation->uses_registers = true;
	computation->uses_caller = true;
	if (op->atom == DW_OP_GNU_parameter_ref &&
	    !dwarf_getlocation_die(computation->attribute, op, &removed)) {
		push_entry_value(machine->site, 0, &removed, machine->ops);
	} else if (dwarf_getlocation_attr(computation->attribute, op, &inner) ||
		   dwarf_getlocation(&inner, &ops, &count) || count != 1) {
		machine_fail(machine, VALUE_OPTIMIZED_OUT);
	} else if (is_typed_register(ops)) {
		type = machine_type_of(machine, &inner, ops);
		push_entry_value(machine->site, (uint32_t)ops->number, NULL, machine->ops);
	} else if (operation_register(ops, &number)) {
		push_entry_value(machine->site, number, NULL, machine->ops);
	} else {
		machine_fail(machine, VALUE_OPTIMIZED_OUT);
	}
	machine->landing = machine->ops->count;
	machine_push_narrowed(machine, type);
}

bool machine_translate_source(struct machine *machine, const Dwarf_Op *op, bool is_thread_offset)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		push_constant(machine, op->atom - DW_OP_lit0);
		break;
	case DW_OP_const1u ... DW_OP_consts:
		push_constant(machine, op->number);
		break;
	case DW_OP_constx:
	case DW_OP_GNU_const_index:
		push_constant(machine, indexed(machine, op));
		break;
	case DW_OP_addr:
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		(is_thread_offset ? push_constant : push_static)(
			machine, op->atom == DW_OP_addr ? op->number : indexed(machine, op));
		break;
	case DW_OP_breg0 ... DW_OP_breg31:
		push_based(machine, op->atom - DW_OP_breg0, (int64_t)op->number);
		break;
	case DW_OP_bregx:
		push_based(machine, (uint32_t)op->number, (int64_t)op->number2);
		break;
	case DW_OP_fbreg:
		push_frame_based(machine, (int64_t)op->number);
		break;
	case DW_OP_call_frame_cfa:
		push_in_frame(machine, 0);
		break;
	case DW_OP_regval_type:
	case DW_OP_GNU_regval_type:
		machine->computation->uses_registers = true;
		site_push_register(machine->site, (uint32_t)op->number, machine->ops);
		machine_push_narrowed(machine, machine_type_of(machine, machine->computation->attribute, op));
		break;
	case DW_OP_const_type:
	case DW_OP_GNU_const_type:
		push_typed_constant(machine, op);
		break;
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
	case DW_OP_GNU_parameter_ref:
		push_on_entry(machine, op);
		break;
	default:
		return false;
	}
	return true;
}
