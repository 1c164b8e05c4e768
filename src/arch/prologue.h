/*
 * Runs a function's first instructions on symbols in place of numbers, up to its first branch or call. That
 * tells where each byte that they store in the frame came from, whatever the calling convention is. Registers
 * have their DWARF numbers.
 */
#pragma once

#include "base/cursor.h"

enum origin_kind {
	ORIGIN_NONE, /* Nothing has been stored there. */
	ORIGIN_UNKNOWN,
	ORIGIN_REGISTER, /* It is byte number `offset` of what the register held at the entry. */
	ORIGIN_MEMORY,	 /* It was `offset` bytes from the address that the register held at the entry. */
};

struct origin {
	uint8_t kind;
	uint8_t number;
	int32_t offset;
};

struct prologue;

/* `body` is the offset at which the prologue ends. Returns NULL if a branch or a call comes before that. */
struct prologue *prologue_run(struct cursor function, size_t body);
void prologue_destroy(struct prologue *prologue);

/* One byte of a register where the body begins. */
struct origin prologue_register(const struct prologue *prologue, uint32_t number, size_t byte);
/*
 * The byte at `offset` from the address that a register holds where the body begins. With `looks_ahead`, a
 * byte of the frame that is only stored later counts too.
 */
struct origin prologue_memory(const struct prologue *prologue, uint32_t number, int64_t offset,
			      bool looks_ahead);
