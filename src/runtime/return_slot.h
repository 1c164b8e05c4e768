/*
 * A function finds its return address at the stack pointer, and a hit reads it there directly. But code that
 * starts a coroutine may jump to a function with the stack pointer at the very top of a new stack, where a
 * guard page begins. The hit has pushed just below that word, so the word can be absent only if it is the
 * first of its page. Generated code gives up on such a frame.
 */
#pragma once

#include "runtime/runtime.h"

static inline bool return_slot_exists(const struct hit *hit, uint64_t frame)
{
	uint64_t word;
	return frame % MACHINE_MIN_PAGE || is_in_stack_of(hit->slot, frame) ||
	       read_safely(WRITER_TID(hit->thread.writer), frame, &word, sizeof(word)) == VALUE_OK;
}
