/*
 * What a function's code does with the values that are in registers at one of its instructions. That shows
 * how the function is called where debug information is absent or silent. Registers have their DWARF numbers,
 * and a set has a bit for each.
 */
#pragma once

#include "base/cursor.h"
#include "model/width.h"

#define REGISTER_USE_CALLEE_LIMIT 8

/* A direct call or tail call. */
struct register_callee {
	int64_t offset;	    /* of its target, from the function's first byte */
	uint64_t registers; /* that may still hold their values there */
};

struct register_use {
	uint8_t read_bytes[64]; /* the most of each value that an instruction reads */
	uint64_t read;
	uint64_t passed_on; /* They reach a call, or code that was not followed, which may read them. */
	uint64_t lost;	    /* those of them that go elsewhere than to `callees` */
	struct register_callee callees[REGISTER_USE_CALLEE_LIMIT];
	size_t callee_count;
	uint64_t returned; /* They reach a return unchanged. */
	uint64_t written;  /* or may be, by code that was not followed */
	enum width_guess result;
};

/* Follows all paths from `offset` in the function's bytes. */
void register_use_find(struct cursor function, size_t offset, struct register_use *use);

/* What the use of an argument's register suggests of its width. */
static inline enum width_guess register_use_guess(const struct register_use *use, uint32_t number)
{
	if (use->read_bytes[number] > sizeof(int))
		return WIDTH_KNOWN;
	bool is_only_use = use->read_bytes[number] && !(use->passed_on >> number & 1);
	return is_only_use ? WIDTH_LIKELY_INT : WIDTH_MAYBE_INT;
}
