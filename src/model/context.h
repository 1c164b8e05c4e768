/* The contexts: what can be recorded with any event (`-t vpid`), or named in a filter (`$ctx.vpid`). */
#pragma once

#include "model/program.h"
#include "model/type.h"

/* The bytes at CONTEXT_NAME. */
#define CONTEXT_NAME_SIZE 16

struct context {
	const char *name;
	enum context_kind kind; /* for OP_CONTEXT */
	uint32_t size;		/* of the integer; 0 for the thread's name, which is text */
	bool is_signed;
	bool is_hex;
	int64_t variant;   /* the op's value */
	bool is_backtrace; /* which has no `kind`, and cannot be tested */
};

/* Returns NULL if `index` is past the last context. */
const char *context_name_at(size_t index);
/* An unknown name is refused, with the list of those that there are. */
struct error *context_find(const char *name, const struct context **found);
/* The op that writes a backtrace of that depth, before its site is known. */
static inline struct op backtrace_op(int64_t depth)
{
	return (struct op){ OP_PUT_BACKTRACE, .index = BACKTRACE_INNERMOST, .value = depth };
}

/* Appends the ops that write one context field, and describes that field. */
struct error *context_append(const char *name, struct arena *arena, op_list *ops, struct field *field);
