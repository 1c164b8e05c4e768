/*
 * Symbolic execution of a program. Tracefs takes a tree such as +8(+0(%di)), and a plan has ops for a stack
 * machine. Running those on terms in place of numbers shows what is read, and how each value is used.
 */
#pragma once

#include "model/program.h"

enum term_kind {
	TERM_COMPUTED, /* in some way that is not kept */
	TERM_CONSTANT, /* `number` */
	TERM_REGISTER, /* `index` */
	TERM_ADDRESS,  /* `number`, in the plan's object `index` */
	TERM_CONTEXT,  /* `index`, which Sonde knows itself */
	TERM_KEPT,
	TERM_LOAD,     /* `size` bytes at `left` + `number` */
	TERM_SUM,      /* `left` + `number` */
	TERM_INDEXED,  /* `left` + `right`, where `left` may well be a pointer */
	TERM_BITS,     /* `size` bits of `left` from bit `number` on, extended */
	TERM_AND_BITS, /* `left` & `right` */
	TERM_COMPARE,  /* `left` with `right`, for the outcomes in `index` */
	TERM_MATCH,    /* the text at `left`, of length `right`, with the pattern of `op` */
	TERM_IS_ZERO,  /* `left` */
	TERM_AND,      /* `left` and `right` */
	TERM_OR,
};

struct term {
	enum term_kind kind;
	struct term *left;
	struct term *right;
	int64_t number;
	uint32_t index;
	uint32_t size;
	uint8_t flags; /* of its op */
	const struct op *op;
	bool is_needed;	  /* as a number; otherwise only the kernel has to know it */
	bool is_followed; /* as an address */
};

/* What one op of the program works on. */
struct op_terms {
	bool is_reached;
	bool is_in_try;
	size_t depth; /* of the stack before it */
	struct term *result;
	struct term *operands[4]; /* as they lay on the stack, the deepest first */
};

struct terms {
	struct op_terms *ops; /* one for each of the program's */
	struct term *result;  /* the top of the stack at the end, or NULL */
};

/* The program must have passed program_check(). */
struct terms terms_of(struct program program, struct arena *arena);
/* The term without a constant that was added to it, which is added to `*offset`. */
const struct term *term_base(const struct term *term, int64_t *offset);
/* Whether the address is a pointer plus something that is computed. */
bool term_is_indexed(const struct term *address);
/* Where the array begins that an indexed address lies in. Any other address is its own origin. */
const struct term *term_origin(const struct term *address);
