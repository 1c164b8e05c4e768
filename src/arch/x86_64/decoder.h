/* Zydis's whole view of an instruction, for the few questions that `struct instruction` cannot answer. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>
#include <stdint.h>

struct detail {
	uint64_t address;
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* False unless the `size` bytes begin with a valid instruction. */
bool detail_from_bytes(const uint8_t *bytes, size_t size, uint64_t address, struct detail *detail);

/* The 64-bit register that `part` belongs to. */
static inline ZydisRegister whole_register(ZydisRegister part)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

/* For rax to r15, which Zydis keeps in the order of their encoding. */
static inline uint8_t dwarf_number(ZydisRegister whole)
{
	static const uint8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
	return numbers[whole - ZYDIS_REGISTER_RAX];
}

#define FIRST_VECTOR_NUMBER 17

/* The DWARF number of the general register, or of xmm0 to xmm15, that `part` belongs to; else -1. */
static inline int register_number(ZydisRegister part)
{
	ZydisRegister whole = whole_register(part);
	if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
		return dwarf_number(whole);
	return whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM15
		       ? FIRST_VECTOR_NUMBER + (int)(whole - ZYDIS_REGISTER_ZMM0)
		       : -1;
}
