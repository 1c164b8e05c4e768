/* Which instructions may move to a trampoline, and the costs by which the planner ranks its choices. */
#pragma once

#include "arch/analysis/code_map.h"

enum cost {
	COST_MOVE = 2,
	COST_PATCH = 8,
	COST_SEVERAL = 3,	  /* threads that are stopped inside the window have to be moved */
	COST_FAULT = 12,	  /* a signal handler would see an address in the trampoline */
	COST_SHORT_JUMP = 40,	  /* it uses up padding */
	COST_AFTER_PROLOGUE = 16, /* the trampoline has to undo the prologue before it */
	COST_BREAKPOINT = 80,	  /* a debugger might write into the middle of the jump */
	COST_CALL = 100,	  /* its return is mispredicted */
	COST_UNSERVED = 1 << 20,
	COST_UNSERVED_ENTRY = 1 << 21,
};

bool crosses_page(uint64_t address, uint64_t size);
bool is_pinned(const struct code *code, const struct instruction *instruction);
/* Whether it can fault, and there are signs that a signal handler recognises it by its address. */
bool is_known_to_handler(const struct code *code, const struct instruction *instruction);
bool is_movable(const struct code *code, const struct instruction *instruction);
/* Whether only the instruction before leads to `address`. If so, gives that instruction. */
bool is_mid_block(const struct code *code, uint64_t address, struct instruction *before);
uint64_t cost_of_moving(const struct instruction *instruction);
/* Whether a debugger is likely to put a breakpoint at one of the bytes of a jump, after its first. */
bool hides_breakpoint_place(const struct code *code, uint64_t jump, uint64_t size);
