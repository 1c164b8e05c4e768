/* Writes the call frame information of generated code, in the format of .eh_frame. */
#pragma once

#include "arch/fragment.h"

/*
 * A trampoline's frame has the instruction that it stands for as its caller. So that instruction's own frame
 * rules, personality and landing pad apply, and none is copied. The two kinds of reader are told so in
 * different ways, which take the same number of bytes.
 */
enum frame_reader {
	/*
	 * Gets a return address one byte into the instruction. It cannot be told of a signal frame, as
	 * libunwind would look for the kernel's context there.
	 */
	FRAMES_FOR_PROGRAM,
	/* Gets a signal frame and the exact address, as it may put a breakpoint there. */
	FRAMES_FOR_DEBUGGER,
	FRAME_READERS,
};

/* A part of an .eh_frame section. */
struct frame_writer {
	enum frame_reader reader;
	uint64_t section; /* the section's address */
	uint64_t address; /* of the first of `bytes` */
	struct buffer bytes;
};

/* Appends the common entries, with which the section must begin. */
void frames_begin(struct frame_writer *writer);
/* Appends the entry for `size` bytes of code at `start`. There is at least one row. */
void frames_describe(struct frame_writer *writer, uint64_t start, uint32_t size, const struct frame_row *rows,
		     size_t count);
