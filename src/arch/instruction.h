/* One instruction, as far as the machine-neutral parts of the patcher need to know it. */
#pragma once

#include "base/buffer.h"
#include "machine/machine.h"

enum flow {
	FLOW_NEXT,
	FLOW_BRANCH, /* to `target`, or on */
	FLOW_CALL,
	FLOW_INDIRECT_CALL,
	FLOW_SYSCALL,
	FLOW_TRAP, /* goes on only if a signal handler says so */
	FLOW_JUMP, /* this and the following never go on */
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
};

enum trait {
	TRAIT_FILLER = 1 << 0, /* what assemblers and linkers pad with */
	TRAIT_IMMOVABLE = 1 << 1,
	TRAIT_MAY_FAULT = 1 << 2,
	TRAIT_IMPLAUSIBLE = 1 << 3,   /* valid, but more likely data than a program's code */
	TRAIT_RELATIVE = 1 << 4,      /* an operand is at `target`, given relative to the program counter */
	TRAIT_TAKES_ADDRESS = 1 << 5, /* it computes its operand's address, and does not read it */
	TRAIT_WORD_TABLE = 1 << 6,    /* its operand is an item of an array of words at `displacement` */
	TRAIT_STACK_OPERAND = 1 << 7, /* its operand is at `displacement` from the stack pointer */
};

struct instruction {
	uint64_t address;
	uint64_t end;
	uint64_t target;
	int64_t immediate;
	int64_t displacement;
	uint8_t flow;
	uint8_t traits;
	uint8_t displacement_offset; /* in the instruction's bytes */
};

static inline bool instruction_goes_on(const struct instruction *instruction)
{
	return instruction->flow < FLOW_JUMP;
}

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL;
}

static inline bool instruction_is_direct_jump(const struct instruction *instruction)
{
	return instruction->flow == FLOW_BRANCH || instruction->flow == FLOW_JUMP;
}

/* Whether it jumps, branches or calls to `target`. */
static inline bool instruction_is_direct(const struct instruction *instruction)
{
	return instruction_is_direct_jump(instruction) || instruction->flow == FLOW_CALL;
}

struct decoder;

struct decoder *decoder_create(void);
void decoder_destroy(struct decoder *decoder);
/* False unless the `size` bytes begin with a valid instruction. */
bool decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
		    struct instruction *instruction);
/* Appends the instruction in assembly language. */
void instruction_format(const struct instruction *instruction, const uint8_t *bytes, struct buffer *text);
