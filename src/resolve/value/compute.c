/*
 * Translates the arithmetic of a DWARF expression into ops.
 *
 * Both are stack machines, so most operations become one op. What is known beforehand of each word is kept
 * on a stack of slots: its DWARF type, and which offsets from it are certain to be readable. A typed integer
 * is always kept extended to 64 bits, and a float as its bits. Loops, float arithmetic and types wider than a
 * word are unsupported.
 */
#include <dwarf.h>

#include "resolve/dwarf/die.h"
#include "resolve/value/machine.h"

void machine_fail(struct machine *machine, enum value_status status)
{
	machine->status = machine->status ? machine->status : status;
}

void machine_push(struct machine *machine, struct slot slot)
{
	if (machine->slots.count == SLOT_LIMIT)
		machine_fail(machine, VALUE_UNSUPPORTED);
	else
		machine->slots.items[machine->slots.count++] = slot;
}

struct slot machine_pop(struct machine *machine)
{
	if (machine->slots.count)
		return machine->slots.items[--machine->slots.count];
	machine_fail(machine, VALUE_UNSUPPORTED);
	return generic;
}

static struct slot pop_integer(struct machine *machine)
{
	struct slot slot = machine_pop(machine);
	if (slot.kind == SLOT_FLOAT)
		machine_fail(machine, VALUE_UNSUPPORTED);
	return slot;
}

void machine_push_narrowed(struct machine *machine, struct slot type)
{
	if (type.size < 8)
		ops_add(machine->ops, OP_EXTEND, .flags = type.kind == SLOT_SIGNED ? OP_SIGNED : 0,
			.size = (uint16_t)(8 * type.size));
	machine_push(machine, (struct slot){ type.kind, .size = type.size });
}

void machine_add_offset(struct machine *machine, int64_t offset)
{
	struct slot slot = pop_integer(machine);
	ops_apply_constant(machine->ops, OP_ADD, offset);
	if (slot.kind != SLOT_GENERIC || offset != (int32_t)offset || slot.trust.from == slot.trust.to) {
		machine_push_narrowed(machine, slot);
		return;
	}
	slot.trust =
		(struct trust){ offset_sum(slot.trust.from, -offset), offset_sum(slot.trust.to, -offset) };
	machine_push(machine, slot);
}

struct slot machine_type_of(struct machine *machine, Dwarf_Attribute *attribute, const Dwarf_Op *op)
{
	Dwarf_Die die;
	if (dwarf_getlocation_die(attribute, op, &die)) {
		machine_fail(machine, VALUE_UNSUPPORTED);
		return generic;
	}
	uint64_t encoding = die_number(&die, DW_AT_encoding);
	uint64_t size = die_number(&die, DW_AT_byte_size);
	bool is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	if (!size || size > 8 || (encoding == DW_ATE_float && size < 4) || encoding == DW_ATE_complex_float ||
	    encoding == DW_ATE_decimal_float) {
		machine_fail(machine, VALUE_UNSUPPORTED);
		return generic;
	}
	return (struct slot){ encoding == DW_ATE_float ? SLOT_FLOAT
			      : is_signed	       ? SLOT_SIGNED
						       : SLOT_UNSIGNED,
			      .size = (uint32_t)size };
}

static void load(struct machine *machine, uint64_t size, struct slot type)
{
	struct piece memory = { .trust = pop_integer(machine).trust };
	if (!size || size > 8) {
		machine_fail(machine, VALUE_UNSUPPORTED);
		return;
	}
	ops_add(machine->ops, OP_LOAD, .flags = piece_read_flags(&memory, 0, size), .size = (uint16_t)size);
	machine_push_narrowed(machine, type);
	machine->computation->text = "behind a pointer";
}

static void convert(struct machine *machine, const Dwarf_Op *op, bool keeps_bits)
{
	struct slot from = machine_pop(machine);
	struct slot to = op->number ? machine_type_of(machine, machine->computation->attribute, op) : generic;
	bool involves_float = from.kind == SLOT_FLOAT || to.kind == SLOT_FLOAT;
	if (!keeps_bits && involves_float && (from.kind != to.kind || from.size != to.size)) {
		if (to.kind != SLOT_FLOAT || to.size != 8)
			machine_fail(machine, VALUE_UNSUPPORTED);
		else if (from.kind == SLOT_FLOAT)
			ops_add(machine->ops, OP_FLOAT_FROM_SINGLE);
		else
			ops_add(machine->ops, OP_FLOAT_FROM_INTEGER,
				.flags = from.kind == SLOT_SIGNED ? OP_SIGNED : 0);
	}
	machine_push_narrowed(machine, to);
}

static void pick(struct machine *machine, uint64_t index)
{
	if (index >= machine->slots.count) {
		machine_fail(machine, VALUE_UNSUPPORTED);
		return;
	}
	ops_add(machine->ops, OP_PICK, .index = (uint32_t)index);
	machine_push(machine, machine->slots.items[machine->slots.count - 1 - index]);
}

/* Moves the top word under the one or two below it. */
static void bury(struct machine *machine, enum op_code code)
{
	struct slot top = machine_pop(machine);
	struct slot second = machine_pop(machine);
	struct slot third = code == OP_ROTATE ? machine_pop(machine) : generic;
	ops_add(machine->ops, code);
	machine_push(machine, top);
	if (code == OP_ROTATE)
		machine_push(machine, third);
	machine_push(machine, second);
}

static void apply_unary(struct machine *machine, uint8_t atom)
{
	struct slot slot = atom == DW_OP_not ? pop_integer(machine) : machine_pop(machine);
	int64_t sign = (int64_t)((uint64_t)1 << (8 * slot.size - 1));
	if (slot.kind == SLOT_FLOAT) {
		ops_apply_constant(machine->ops, atom == DW_OP_neg ? OP_XOR : OP_AND,
				   atom == DW_OP_neg ? sign : ~sign);
	} else if (atom != DW_OP_abs) {
		ops_add(machine->ops, atom == DW_OP_neg ? OP_NEGATE : OP_INVERT);
	} else if (slot.kind != SLOT_UNSIGNED) {
		ops_add(machine->ops, OP_PICK);
		ops_apply_constant(machine->ops, OP_SHIFT_RIGHT, 63);
		ops_add(machine->ops, OP_SKIP_IF_ZERO, .value = 1);
		ops_add(machine->ops, OP_NEGATE);
		machine->landing = machine->ops->count;
	}
	machine_push_narrowed(machine, slot);
}

static void apply_binary(struct machine *machine, uint8_t atom)
{
	static const uint8_t codes[] = {
		[DW_OP_and] = OP_AND,	       [DW_OP_div] = OP_DIVIDE,	    [DW_OP_minus] = OP_SUBTRACT,
		[DW_OP_mod] = OP_REMAINDER,    [DW_OP_mul] = OP_MULTIPLY,   [DW_OP_or] = OP_OR,
		[DW_OP_plus] = OP_ADD,	       [DW_OP_shl] = OP_SHIFT_LEFT, [DW_OP_shr] = OP_SHIFT_RIGHT,
		[DW_OP_shra] = OP_SHIFT_RIGHT, [DW_OP_xor] = OP_XOR
	};
	pop_integer(machine);
	struct slot left = pop_integer(machine);
	bool is_signed = atom == DW_OP_shra || (atom == DW_OP_div && left.kind != SLOT_UNSIGNED) ||
			 (atom == DW_OP_mod && left.kind == SLOT_SIGNED);
	if (codes[atom] == OP_SHIFT_RIGHT && left.size < 8) {
		ops_add(machine->ops, OP_SWAP);
		ops_add(machine->ops, OP_EXTEND, .flags = is_signed ? OP_SIGNED : 0,
			.size = (uint16_t)(8 * left.size));
		ops_add(machine->ops, OP_SWAP);
	}
	ops_add(machine->ops, codes[atom], .flags = is_signed ? OP_SIGNED : 0);
	machine_push_narrowed(machine, left);
}

static void apply_comparison(struct machine *machine, uint8_t atom)
{
	static const uint8_t outcomes[] = {
		[DW_OP_eq] = OUTCOME_EQUAL,   [DW_OP_ge] = OUTCOME_GREATER | OUTCOME_EQUAL,
		[DW_OP_gt] = OUTCOME_GREATER, [DW_OP_le] = OUTCOME_LESS | OUTCOME_EQUAL,
		[DW_OP_lt] = OUTCOME_LESS,    [DW_OP_ne] = OUTCOME_LESS | OUTCOME_GREATER
	};
	pop_integer(machine);
	bool is_unsigned = pop_integer(machine).kind == SLOT_UNSIGNED;
	ops_add(machine->ops, OP_COMPARE, .flags = is_unsigned ? 0 : OP_SIGNED, .index = outcomes[atom]);
	machine_push(machine, generic);
}

static void branch(struct machine *machine, const Dwarf_Op *op)
{
	if (op->atom == DW_OP_bra)
		pop_integer(machine);
	if ((int16_t)op->number < 0 || machine->branch_count == BRANCH_LIMIT) {
		machine_fail(machine, VALUE_UNSUPPORTED);
		return;
	}
	size_t skip = ops_open(machine->ops, op->atom == DW_OP_bra ? OP_SKIP_IF_NONZERO : OP_SKIP);
	machine->branches[machine->branch_count++] =
		(struct branch){ op->offset + 3 + op->number, skip, machine->slots };
}

/*
 * Closes the branches that jump to `offset`. What each stack slot holds then depends on the path taken, so no
 * address in one is trusted.
 */
static void land(struct machine *machine, uint64_t offset)
{
	for (size_t i = machine->branch_count; i-- > 0;) {
		if (machine->branches[i].target > offset)
			continue;
		ops_close(machine->ops, machine->branches[i].skip);
		machine->slots = machine->branches[i].slots;
		machine->landing = machine->ops->count;
		machine->branches[i] = machine->branches[--machine->branch_count];
		for (size_t j = 0; j < machine->slots.count; j++)
			machine->slots.items[j].trust = (struct trust){ 0 };
	}
}

static void translate_operator(struct machine *machine, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_deref:
	case DW_OP_deref_size:
		return load(machine, op->atom == DW_OP_deref ? 8 : op->number, generic);
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
		return load(machine, op->number,
			    machine_type_of(machine, machine->computation->attribute, op));
	case DW_OP_convert:
	case DW_OP_GNU_convert:
		return convert(machine, op, false);
	case DW_OP_reinterpret:
	case DW_OP_GNU_reinterpret:
		return convert(machine, op, true);
	case DW_OP_form_tls_address:
	case DW_OP_GNU_push_tls_address:
		return machine_push_thread_local(machine);
	case DW_OP_dup:
	case DW_OP_over:
	case DW_OP_pick:
		return pick(machine, op->atom == DW_OP_pick ? op->number : op->atom == DW_OP_over);
	case DW_OP_drop:
		machine_pop(machine);
		ops_add(machine->ops, OP_DROP);
		return;
	case DW_OP_swap:
	case DW_OP_rot:
		return bury(machine, op->atom == DW_OP_swap ? OP_SWAP : OP_ROTATE);
	case DW_OP_abs:
	case DW_OP_neg:
	case DW_OP_not:
		return apply_unary(machine, op->atom);
	case DW_OP_plus_uconst:
		return machine_add_offset(machine, (int64_t)op->number);
	case DW_OP_and ... DW_OP_mul:
	case DW_OP_or:
	case DW_OP_plus:
	case DW_OP_shl ... DW_OP_xor:
		return apply_binary(machine, op->atom);
	case DW_OP_eq ... DW_OP_ne:
		return apply_comparison(machine, op->atom);
	case DW_OP_bra:
	case DW_OP_skip:
		return branch(machine, op);
	case DW_OP_nop:
		return;
	default:
		return machine_fail(machine, VALUE_UNSUPPORTED);
	}
}

void compute(struct computation *computation, const Dwarf_Op *ops, size_t count)
{
	struct machine machine = { computation, computation->site, .ops = &computation->ops };
	for (size_t i = 0; i < count && !machine.status; i++) {
		uint8_t next = i + 1 < count ? ops[i + 1].atom : 0;
		land(&machine, ops[i].offset);
		if (!machine_translate_source(&machine, &ops[i],
					      next == DW_OP_form_tls_address ||
						      next == DW_OP_GNU_push_tls_address))
			translate_operator(&machine, &ops[i]);
	}
	land(&machine, UINT64_MAX);
	computation->top = machine_pop(&machine);
	for (size_t i = 0; i < machine.slots.count; i++) {
		ops_add(machine.ops, OP_SWAP);
		ops_add(machine.ops, OP_DROP);
	}
	struct program_facts facts;
	machine_fail(&machine, machine.status ? VALUE_OK : program_certain_failure(ops_view(machine.ops)));
	if (!machine.status &&
	    (error_drop(program_check(ops_view(machine.ops), 1, &facts)) || facts.depth > SLOT_LIMIT))
		machine_fail(&machine, VALUE_UNSUPPORTED);
	if (machine.status) {
		machine.ops->count = 0;
		ops_add(machine.ops, OP_FAIL, .index = machine.status);
	}
}
