/* Describes how an instruction moves data: the memory that it touches, and the sums that it computes. */
#include "arch/x86_64/transfer.h"

#include "machine/machine.h"

static uint8_t general_number(ZydisRegister part)
{
	ZydisRegister whole = whole_register(part);
	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? dwarf_number(whole)
									  : REGISTER_NONE;
}

/* The operand's number if it is a general register of at least that many bits; else REGISTER_NONE. */
static uint8_t register_of(const ZydisDecodedOperand *operand, unsigned bits)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size >= bits
		       ? general_number(operand->reg.value)
		       : REGISTER_NONE;
}

static void take_address(const struct detail *detail, const ZydisDecodedOperandMem *memory,
			 struct transfer *transfer)
{
	transfer->base = general_number(memory->base);
	transfer->index = general_number(memory->index);
	transfer->scale = memory->scale;
	transfer->displacement = memory->disp.value;
	if (memory->base == ZYDIS_REGISTER_RIP)
		transfer->displacement += (int64_t)(detail->address + detail->instruction.length);
	if (memory->segment == ZYDIS_REGISTER_FS && transfer->index == REGISTER_NONE) {
		transfer->index = transfer->base;
		transfer->scale = 1;
		transfer->base = REGISTER_THREAD_POINTER;
	}
}

/* Of two operands in memory, as a push or a string instruction may have, the one that is written counts. */
static void take_access(const struct detail *detail, const ZydisDecodedOperand *operand,
			struct transfer *transfer)
{
	if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
	    transfer->stores)
		return;
	take_address(detail, &operand->mem, transfer);
	transfer->size = operand->size / 8;
	transfer->loads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
	transfer->stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

/* Moves, additions and left shifts are all sums. Of 32-bit results, only constants are exact. */
static bool take_sum(const struct detail *detail, struct transfer *transfer)
{
	const ZydisDecodedOperand *source = &detail->operands[1];
	uint8_t own = register_of(detail->operands, 64);
	uint8_t other = register_of(source, 64);
	bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	switch (detail->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_LEA:
		take_address(detail, &source->mem, transfer);
		return own != REGISTER_NONE;
	case ZYDIS_MNEMONIC_MOV:
		transfer->base = other;
		transfer->displacement = !is_constant		? 0
					 : own == REGISTER_NONE ? (uint32_t)source->imm.value.u
								: source->imm.value.s;
		return is_constant || other != REGISTER_NONE;
	case ZYDIS_MNEMONIC_ADD:
		transfer->base = own;
		transfer->index = other;
		transfer->scale = 1;
		transfer->displacement = is_constant ? source->imm.value.s : 0;
		return own != REGISTER_NONE;
	case ZYDIS_MNEMONIC_SUB:
		transfer->base = own;
		transfer->displacement = is_constant ? -source->imm.value.s : 0;
		return own != REGISTER_NONE && is_constant;
	case ZYDIS_MNEMONIC_XOR: /* of a register with itself, which clears it */
		return register_of(source, 32) == register_of(detail->operands, 32);
	case ZYDIS_MNEMONIC_INC:
	case ZYDIS_MNEMONIC_DEC:
		transfer->base = own;
		transfer->displacement = detail->instruction.mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1;
		return own != REGISTER_NONE;
	case ZYDIS_MNEMONIC_SHL:
		transfer->index = own;
		transfer->scale =
			is_constant && source->imm.value.u < 8 ? (uint8_t)(1 << source->imm.value.u) : 0;
		return own != REGISTER_NONE && transfer->scale;
	default:
		return false;
	}
}

void transfer_describe(const struct detail *detail, struct transfer *transfer)
{
	const ZydisDecodedInstruction *instruction = &detail->instruction;
	const ZydisDecodedOperand *operands = detail->operands;
	*transfer = (struct transfer){ .base = REGISTER_NONE,
				       .index = REGISTER_NONE,
				       .repeats = REGISTER_NONE,
				       .source = REGISTER_NONE,
				       .destination = REGISTER_NONE };
	ZydisInstructionCategory category = instruction->meta.category;
	if (category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET ||
	    category == ZYDIS_CATEGORY_WIDENOP)
		return;
	for (size_t i = 0; i < instruction->operand_count; i++) {
		uint8_t number = register_of(&operands[i], 0);
		if (number != REGISTER_NONE && i < instruction->operand_count_visible &&
		    (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_READ))
			transfer->reads |= UINT64_C(1) << number;
		take_access(detail, &operands[i], transfer);
	}
	bool is_move = instruction->mnemonic == ZYDIS_MNEMONIC_MOV;
	if (instruction->mnemonic == ZYDIS_MNEMONIC_PUSH) {
		transfer->displacement = -8;
		transfer->stack_change = -8;
		transfer->source = register_of(operands, 0);
	} else if (instruction->mnemonic == ZYDIS_MNEMONIC_POP) {
		transfer->stack_change = 8;
		transfer->destination = register_of(operands, 64);
	} else if (instruction->attributes & ZYDIS_ATTRIB_HAS_REP) {
		transfer->repeats = general_number(ZYDIS_REGISTER_RCX);
	} else if (transfer->stores) {
		transfer->source = is_move ? register_of(&operands[1], 0) : REGISTER_NONE;
	} else if (transfer->loads) {
		transfer->destination = is_move ? register_of(operands, 64) : REGISTER_NONE;
	} else if (instruction->operand_count && register_of(operands, 32) != REGISTER_NONE &&
		   take_sum(detail, transfer)) {
		transfer->destination = register_of(operands, 32);
	}
}
