#include "arch/semantics.h"

#include "arch/x86_64/decoder.h"
#include "arch/x86_64/transfer.h"
#include "machine/machine.h"

static bool writes_memory(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
}

static void note_write(const ZydisDecodedOperand *operand, struct state_set *writes)
{
	writes->memory |= writes_memory(operand);
	if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
		return;
	ZydisRegister whole = whole_register(operand->reg.value);
	if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
		writes->registers |= UINT64_C(1) << dwarf_number(whole);
	else if (ZydisRegisterGetClass(operand->reg.value) != ZYDIS_REGCLASS_FLAGS)
		writes->vectors = true;
}

static enum instruction_kind find_kind(const ZydisDecodedInstruction *instruction,
				       const ZydisDecodedOperand *first)
{
	if (instruction->mnemonic == ZYDIS_MNEMONIC_UD2 || instruction->mnemonic == ZYDIS_MNEMONIC_HLT ||
	    instruction->mnemonic == ZYDIS_MNEMONIC_INT3)
		return INSTRUCTION_TRAP;
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_WIDENOP:
		return INSTRUCTION_PADDING;
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
		return INSTRUCTION_CALL;
	case ZYDIS_CATEGORY_COND_BR:
		return INSTRUCTION_BRANCH;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? INSTRUCTION_JUMP
								   : INSTRUCTION_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_RET:
		return INSTRUCTION_RETURN;
	default:
		return writes_memory(first) && first->mem.base != ZYDIS_REGISTER_RSP ? INSTRUCTION_STORE
										     : INSTRUCTION_PLAIN;
	}
}

static void note_operand(const ZydisDecodedInstruction *instruction, const ZydisDecodedOperand *operand,
			 struct semantics *found)
{
	ZyanU64 address;
	if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && !operand->imm.is_relative)
		found->constant = operand->imm.value.u;
	else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !found->constant)
		found->constant =
			ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(instruction, operand, found->address, &address))
				? address
				: (uint64_t)operand->mem.disp.value;
	found->is_packed |= operand->size >= 128 && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
			    operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT;
}

bool semantics_decode(struct cursor *code, uint64_t address, struct semantics *found)
{
	struct detail detail;
	const ZydisDecodedInstruction *instruction = &detail.instruction;
	if (!detail_from_bytes(code->at, cursor_left(code), address, &detail))
		return false;
	cursor_take(code, instruction->length);
	*found = (struct semantics){ .address = address, .kind = find_kind(instruction, detail.operands) };
	ZydisInstructionCategory category = instruction->meta.category;
	bool only_moves = found->kind == INSTRUCTION_PLAIN &&
			  (category == ZYDIS_CATEGORY_DATAXFER || category == ZYDIS_CATEGORY_PUSH ||
			   category == ZYDIS_CATEGORY_POP);
	found->operation = only_moves ? 0 : (uint16_t)instruction->mnemonic;
	found->writes.registers = UINT64_C(1) << MACHINE_PROGRAM_COUNTER;
	/* Some instructions that write vector registers, such as vzeroall, list no operands. */
	found->writes.vectors = !instruction->operand_count && found->kind != INSTRUCTION_PADDING;
	for (size_t i = 0; i < instruction->operand_count; i++) {
		note_write(&detail.operands[i], &found->writes);
		note_operand(instruction, &detail.operands[i], found);
	}
	transfer_describe(&detail, &found->transfer);
	ZyanU64 target;
	if (found->kind != INSTRUCTION_PLAIN && instruction->operand_count &&
	    ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(instruction, detail.operands, address, &target)))
		found->target = target;
	return true;
}
