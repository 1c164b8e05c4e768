/* What may move to a trampoline, and at what price. */
#pragma once

#include "arch/code_map.h"

enum cost {
	COST_MOVE = 2,
	COST_PATCH = 8,
	COST_SEVERAL = 3,     /* threads inside it have to be moved */
	COST_FAULT = 12,      /* a signal handler would see an address in the trampoline */
	COST_SHORT_JUMP = 40, /* it uses up padding */
	COST_LATE = 16,	      /* the trampoline takes back the instructions before it */
	COST_BREAKPOINT = 80, /* a debugger might write into the middle of the jump */
	COST_CALL = 100,      /* its return is mispredicted */
	COST_UNSERVED = 1 << 20,
	COST_UNSERVED_ENTRY = 1 << 21,
};

bool crosses_page(uint64_t address, uint64_t size);
bool is_fixed(const struct code *code, const struct instruction *instruction);
/* Whether it can fault, in a function that shows signs of a handler that knows it by its address. */
bool is_known_to_handler(const struct code *code, const struct instruction *instruction);
bool is_movable(const struct code *code, const struct instruction *instruction);
/* Whether nothing leads to `address` but the instruction before, which it gives. */
bool is_joined(const struct code *code, uint64_t address, struct instruction *before);
uint64_t cost_of_moving(const struct instruction *instruction);
/* Whether a debugger is likely to put a breakpoint at one of the bytes of a jump, after its first. */
bool hides_breakpoint_place(const struct code *code, uint64_t jump, uint64_t size);
