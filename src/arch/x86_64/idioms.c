#include "arch/analysis/idioms.h"

#include <string.h>

#include "arch/x86_64/code_detail.h"

#define CANCELLATION_POINT_LIMIT 64 /* bytes */

static bool bytes_are(const struct code *code, uint64_t address, const uint8_t *expected, size_t size)
{
	const uint8_t *bytes = code_bytes(code, address, size);
	return bytes && !memcmp(bytes, expected, size);
}

bool idiom_is_push(const struct code *code, const struct instruction *instruction)
{
	size_t size = instruction->end - instruction->address;
	const uint8_t *bytes = code_bytes(code, instruction->address, size);
	return (size == 1 || (size == 2 && bytes[0] == 0x41)) && (bytes[size - 1] & 0xf8) == 0x50;
}

bool idiom_sets_frame_pointer(const struct code *code, const struct instruction *instruction)
{
	static const uint8_t both[] = { 0x55, 0x48, 0x89, 0xe5 }; /* push %rbp; mov %rsp, %rbp */
	return code_has(code, MARK_START, instruction->address - 1) &&
	       bytes_are(code, instruction->address - 1, both, sizeof(both));
}

size_t idiom_signal_return(const struct code *code, uint64_t address)
{
	/* mov $SYS_rt_sigreturn, %rax (or %eax); syscall */
	static const uint8_t wide[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };
	static const uint8_t narrow[] = { 0xb8, 15, 0, 0, 0, 0x0f, 0x05 };
	if (bytes_are(code, address, wide, sizeof(wide)))
		return sizeof(wide);
	return bytes_are(code, address, narrow, sizeof(narrow)) ? sizeof(narrow) : 0;
}

/* The handler cancels a thread only if it finds it between the test and the end of the system call. */
uint64_t idiom_cancellation_point(const struct code *code, uint64_t syscall)
{
	static const uint8_t load[] = { 0x8b, 0x07 };			/* mov (%rdi), %eax */
	static const uint8_t test[] = { 0xf6, 0x07 };			/* testb $BIT, (%rdi) */
	static const uint8_t last[] = { 0x4c, 0x89, 0x5c, 0x24, 0x08 }; /* mov %r11, 8(%rsp) */
	if (!bytes_are(code, syscall - sizeof(last), last, sizeof(last)))
		return 0;
	struct instruction at = { .address = syscall };
	while (syscall - at.address < CANCELLATION_POINT_LIMIT && code_decode_before(code, at.address, &at)) {
		if (bytes_are(code, at.address, load, sizeof(load)) ||
		    bytes_are(code, at.address, test, sizeof(test)))
			return at.address;
	}
	return 0;
}

bool idiom_pops_return_address(const struct code *code, uint64_t entry)
{
	struct detail detail;
	if (!detail_decode(code, entry, &detail))
		return false;
	if (detail.instruction.mnemonic == ZYDIS_MNEMONIC_ENDBR64 &&
	    !detail_decode(code, entry + detail.instruction.length, &detail))
		return false;
	return detail.instruction.mnemonic == ZYDIS_MNEMONIC_POP;
}

/* The register of `mov %REGISTER, (%rsp); ret`, or none. */
static ZydisRegister retpoline_register(const struct code *code, uint64_t address)
{
	const uint8_t *bytes = code_bytes(code, address, 5);
	if (!bytes || (bytes[0] & ~4) != 0x48 || bytes[1] != 0x89 || (bytes[2] & 0xc7) != 4 ||
	    bytes[3] != 0x24 || bytes[4] != 0xc3)
		return ZYDIS_REGISTER_NONE;
	return ZYDIS_REGISTER_RAX + ((bytes[0] & 4) << 1 | bytes[2] >> 3);
}

bool idiom_is_retpoline(const struct code *code, const struct instruction *instruction)
{
	return instruction->flow == FLOW_CALL && retpoline_register(code, instruction->target);
}

static void add_register(op_list *ops, ZydisRegister holder)
{
	ops_add(ops, OP_REGISTER, .index = dwarf_number(holder));
}

static void add_operand_address(op_list *ops, const struct instruction *jump,
				const ZydisDecodedOperandMem *memory)
{
	if (memory->base == ZYDIS_REGISTER_RIP) {
		ops_add(ops, OP_ADDRESS, .value = (int64_t)jump->target);
	} else {
		ops_add(ops, OP_CONSTANT, .value = memory->disp.value);
		if (memory->base) {
			add_register(ops, memory->base);
			ops_add(ops, OP_ADD);
		}
	}
	if (memory->index) {
		add_register(ops, memory->index);
		ops_add(ops, OP_CONSTANT, .value = memory->scale);
		ops_add(ops, OP_MULTIPLY);
		ops_add(ops, OP_ADD);
	}
	if (memory->segment == ZYDIS_REGISTER_FS) {
		ops_add(ops, OP_CONTEXT, .index = CONTEXT_THREAD_POINTER);
		ops_add(ops, OP_ADD);
	}
}

bool idiom_destination(const struct code *code, const struct instruction *jump, op_list *ops)
{
	if (jump->flow == FLOW_CALL) {
		add_register(ops, retpoline_register(code, jump->target));
		return true;
	}
	struct detail detail;
	const ZydisDecodedOperand *operand = &detail.operands[0];
	if (!detail_decode(code, jump->address, &detail) || operand->size != 64)
		return false;
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		add_register(ops, operand->reg.value);
		return true;
	}
	if (detail.instruction.address_width != 64 || operand->mem.segment == ZYDIS_REGISTER_GS)
		return false;
	add_operand_address(ops, jump, &operand->mem);
	ops_add(ops, OP_LOAD, .flags = OP_TRUSTED, .size = sizeof(uint64_t));
	return true;
}
