/*
 * Every way by which distant code can lead into an address, found without decoding: each byte of the text is
 * tried as the opcode of a long branch, or of an instruction that takes an address. That finds all the true
 * ones and some false ones, in a small part of the time that decoding takes.
 */
#pragma once

#include "arch/code_map.h"

/* What may be a call or a jump. Both addresses count from `code->low`. */
struct far_branch {
	uint32_t end; /* of the instruction */
	uint32_t target;
};

struct references {
	VEC(struct far_branch) calls;
	VEC(struct far_branch) jumps;
	uint64_t *stored;     /* a bit for each byte of text: code, data or a table may have its address */
	address_list tables;  /* what may be tables of distances from their own start */
	address_list certain; /* the starts of the jump tables that are beyond doubt; sorted */
	bool lacks_tables;    /* they would take too long to read, so `stored` is incomplete */
};

/* Searches the text on first use. `code` owns the result. */
const struct references *code_references(struct code *code);
void references_destroy(struct references *references);

/* For each machine: adds what the instructions of one text may refer to. */
void references_search(const struct code *code, struct code_range text, struct references *references);
/* Notes an address that an instruction may take. */
void references_add_address(const struct code *code, struct references *references, uint64_t address);

static inline void references_store(const struct code *code, struct references *references, uint64_t address)
{
	uint64_t offset = address - code->low;
	if (offset < code->span)
		references->stored[offset / 64] |= UINT64_C(1) << offset % 64;
}
