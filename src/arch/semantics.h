/*
 * What one instruction does, for those who relate code to source lines: where it leads, and what it writes.
 * That takes all its operands, so it is slower to find than the patcher's `struct instruction`.
 */
#pragma once

#include "base/cursor.h"

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_PADDING, /* does nothing */
	INSTRUCTION_STORE,   /* writes memory outside the frame; at `target`, where the address is fixed */
	INSTRUCTION_CALL, /* of `target`, or through the slot there, where that is fixed; or of the kernel */
	INSTRUCTION_BRANCH, /* to `target`, or on to the next */
	INSTRUCTION_JUMP,   /* to `target` */
	INSTRUCTION_INDIRECT_JUMP,
	INSTRUCTION_RETURN,
	INSTRUCTION_TRAP,
};

/* Parts of the machine's state. */
struct state_set {
	uint64_t registers; /* a bit for each general register and the program counter, by DWARF number */
	bool vectors;	    /* any of the other registers, flags aside */
	bool memory;
};

/* Stand in place of a register's DWARF number. */
#define REGISTER_NONE UINT8_MAX
#define REGISTER_THREAD_POINTER (UINT8_MAX - 1)

/* How an instruction moves data between the general registers and memory. */
struct transfer {
	/* Its operand is the sum base + index * scale + displacement, from the registers before it runs. */
	int64_t displacement;
	uint8_t base;
	uint8_t index;
	uint8_t scale;

	uint16_t size; /* of the memory at that sum, which it loads or stores or both; or 0 */
	bool loads;
	bool stores;
	uint8_t repeats; /* the register that says how many times `size` it covers, or REGISTER_NONE */
	uint8_t source;	 /* the register that it stores, or REGISTER_NONE */
	/* The register that gets the whole word that it loads or, if it loads none, the sum; or
	 * REGISTER_NONE. */
	uint8_t destination;
	int8_t stack_change; /* as by a push or a pop */
	uint64_t reads; /* a bit for each general register that is an input, and not part of an address */
};

struct semantics {
	uint64_t address;
	uint64_t target;   /* or 0 */
	uint64_t constant; /* an address or a number that is among its operands, or 0 */
	enum instruction_kind kind;
	uint16_t operation; /* equal for instructions that do the same to their operands; 0 for a mere move */
	bool is_packed;	    /* it works on a whole vector of values */
	struct state_set writes;
	struct transfer transfer;
};

/* Decodes the instruction at the cursor, and moves past it. False where there is no valid one. */
bool semantics_decode(struct cursor *code, uint64_t address, struct semantics *instruction);
