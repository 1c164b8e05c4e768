/* The contexts of the kernel's events: only those that Sonde can get right from a thread's id, and the stack.
 */
#pragma once

#include "eval/eval.h"
#include "language/expression.h"
#include "model/type.h"
#include "session/kernel/threads.h"

struct kernel_context {
	const char *name;
	enum context_kind kind;
	bool is_inner;	   /* an id as the thread's own PID namespace has it */
	bool is_backtrace; /* which has no `kind` */
};

/* One event, as filters see it. */
struct kernel_filter_input {
	struct eval_input input;
	struct kernel_thread *thread;
	uint32_t cpu;
	uint64_t time;
	bool has_inner_ids; /* CONTEXT_PID and CONTEXT_TID stand for those */
	/* For a tracepoint, these are its fields and where each begins. */
	const struct field *fields;
	const uint8_t **starts;
	/* Writes its backtrace, of `depth` frames at most, and returns the size. */
	size_t (*put_backtrace)(void *context, uint8_t *to, size_t depth);
	void *context;
};

void kernel_filter_input_init(struct kernel_filter_input *current);
/* Fails for a context that the kernel's events cannot have. */
struct error *kernel_context_find(const char *name, const struct kernel_context **context);
struct field kernel_context_field(const struct kernel_context *context, struct arena *arena);
/* Returns the end of what it wrote. */
uint8_t *kernel_context_write(const struct kernel_context *context, const struct kernel_filter_input *current,
			      uint8_t *to);
/* Checks the contexts that a filter, or NULL, names. */
struct error *kernel_contexts_check(const struct expression *filter, bool *has_inner_ids);
