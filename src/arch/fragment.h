/* Generated code that has no address yet, with the fixups that place it and the rules that unwind it. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "machine/machine.h"

enum fixup_kind {
	FIXUP_RELATIVE, /* 4 bytes that lead to the address `target`: see machine_aim_jump() */
	FIXUP_SELF,	/* 8 bytes: the address that the fragment's byte at offset `target` gets */
};

struct fixup {
	enum fixup_kind kind;
	uint32_t offset;
	uint64_t target;
};

#define FRAME_REGISTERS MACHINE_PROGRAM_COUNTER /* the general ones, which come before it */

/* How to unwind from the code at `offset` and on, until the next row. */
struct frame_row {
	uint32_t offset;
	uint32_t depth; /* from the stack pointer up to the frame's address */
	/*
	 * The run-time address of the program's instruction that the code stands for; the frame's address is
	 * then the program's stack pointer. 0 in every row of code that was called.
	 */
	uint64_t place;
	uint8_t saved[FRAME_REGISTERS]; /* by DWARF number: how many words below the frame's address, or 0 */
};

/* The bytes under a fixup are zero. A zeroed fragment is empty. */
struct fragment {
	struct buffer code;
	VEC(struct fixup) fixups;
	VEC(struct frame_row) rows; /* none for data */
};

/* Every fragment is placed at a multiple of this. */
#define FRAGMENT_ALIGNMENT 32

void fragment_deinit(struct fragment *fragment);
/* Appends the bytes of a fixup. */
void fragment_add_fixup(struct fragment *fragment, enum fixup_kind kind, uint64_t target);
/* Begins a row at the end of the code. Its `offset` is set here. */
void fragment_add_row(struct fragment *fragment, struct frame_row row);
/* Equal for fragments that would do the same at any address. */
uint64_t fragment_hash(uint64_t seed, const struct fragment *fragment);
/* Writes the code as it must be at `address`. False where a target is out of reach. */
bool fragment_place(const struct fragment *fragment, uint64_t address, uint8_t *bytes);

#define APPEND_BYTES(buffer, ...) \
	buffer_append(buffer, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))
