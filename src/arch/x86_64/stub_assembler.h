/* A minimal assembler for stubs. Zydis has an encoder, but thousands of stubs must take milliseconds. */
#pragma once

#include "arch/fragment.h"

enum gpr {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	GPR_COUNT,
	NO_GPR
};

/* An opcode, of two bytes if it is above 0xff, with its prefixes as flags. */
#define WIDE 0x10000
#define HALF 0x20000
#define BYTES 0x40000 /* a register operand is a byte */
#define LOCKED 0x80000
#define IN_FS 0x100000

enum opcode {
	ADD_TO = 0x01, /* "_TO": the register is the source, and the other operand the destination */
	ADD = 0x03,
	OR = 0x0b,
	AND = 0x23,
	SUB = 0x2b,
	XOR = 0x33,
	CMP = 0x3b,
	MOVSXD = 0x63,
	IMUL_BY = 0x69,
	TEST = 0x85,
	XCHG = 0x87,
	MOV_BYTE_TO = 0x88,
	MOV_TO = 0x89,
	MOV = 0x8b,
	LEA = 0x8d,
	SHIFT_BY = 0xc1,
	MOV_BYTE_CONSTANT = 0xc6,
	MOV_CONSTANT = 0xc7,
	SHIFT_BY_CL = 0xd3,
	BYTE_UNARY = 0xf6,
	UNARY = 0xf7,
	PREFETCH = 0x0f0d,
	CMOVCC = 0x0f40,
	MOVQ_FROM_VECTOR = 0x0f7e,
	SETCC = 0x0f90,
	BT = 0x0fa3,
	SHRD_BY = 0x0fac,
	IMUL = 0x0faf,
	CMPXCHG = 0x0fb1,
	MOVZX_BYTE = 0x0fb6,
	MOVZX_HALF = 0x0fb7,
	BSF = 0x0fbc,
	BSR = 0x0fbd,
};

/* These go in the place of the register, for the opcodes that stand for a group. */
enum extension {
	DO_ADD = 0,
	DO_OR = 1,
	DO_AND = 4,
	DO_SUB = 5,
	DO_CMP = 7,
	DO_SHL = 4,
	DO_SHR = 5,
	DO_SAR = 7,
	DO_TEST = 0,
	DO_NOT = 2,
	DO_NEG = 3,
	DO_MUL = 4,
	DO_DIV = 6,
	DO_IDIV = 7,
	FOR_WRITING = 1,
};

enum condition {
	IF_OVERFLOW,
	IF_BELOW = 2,
	IF_NOT_BELOW,
	IF_EQUAL,
	IF_NOT_EQUAL,
	IF_NOT_ABOVE,
	IF_ABOVE,
	IF_NEGATIVE,
	IF_LESS = 12,
	IF_NOT_LESS,
	IF_NOT_GREATER,
	IF_GREATER,
	ALWAYS,
};

struct operand {
	bool is_memory;
	enum gpr base;
	enum gpr index;
	uint8_t shift;
	int32_t offset;
};

#define REG(gpr) ((struct operand){ false, gpr, NO_GPR, 0, 0 })
#define AT(base, offset) ((struct operand){ true, base, NO_GPR, 0, (int32_t)(offset) })
#define AT_SUM(base, index, shift, offset) ((struct operand){ true, base, index, shift, (int32_t)(offset) })

typedef uint32_t label;

struct label_use {
	uint32_t offset;
	label target;
};

struct assembler {
	struct fragment *fragment;
	VEC(uint32_t) labels;
	VEC(struct label_use) uses;
};

void emit_number(struct assembler *as, uint64_t value, size_t size);
#define emit_bytes(as, ...)                                                    \
	buffer_append(&(as)->fragment->code, (const uint8_t[]){ __VA_ARGS__ }, \
		      sizeof((const uint8_t[]){ __VA_ARGS__ }))
/* `reg` is an enum gpr or an enum extension. */
void emit(struct assembler *as, uint32_t opcode, unsigned reg, struct operand other);
/* add, and, cmp and the like. `flags` is 0 or WIDE. */
void emit_with_constant(struct assembler *as, uint32_t flags, enum extension what, struct operand other,
			int32_t value);
void emit_shift(struct assembler *as, enum extension what, enum gpr reg, unsigned bits);
/* Leaves the flags alone. */
void emit_constant(struct assembler *as, enum gpr reg, uint64_t value);
void emit_push(struct assembler *as, enum gpr reg);
void emit_pop(struct assembler *as, enum gpr reg);
void emit_jump(struct assembler *as, enum condition condition, label target);
void emit_address_of_label(struct assembler *as, enum gpr reg, label target);
/* For an address within reach of the stub. */
void emit_address(struct assembler *as, enum gpr reg, uint64_t address);

label label_new(struct assembler *as);
void label_here(struct assembler *as, label placed);
uint32_t label_offset(const struct assembler *as, label placed);
/* Fills in the jumps, and frees all but the fragment. */
void assembler_finish(struct assembler *as);
