/* A recorded `$backtrace` or `$caller` (model/backtrace.h), as frames with names. */
#pragma once

#include "analyze/frames.h"
#include "base/buffer.h"

struct stack_entry {
	uint64_t address; /* 0 for the kernel's frame below a signal handler */
	const struct frame *frame;
};

struct backtrace {
	VEC(struct stack_entry) entries; /* the innermost first; a caller has one, or none */
	const char *early_end;		 /* why frames are missing after the last; or NULL */
	bool is_caller;
};

bool field_is_backtrace(const struct ctf_field *field);
bool field_is_caller(const struct ctf_field *field);

/* Whether it is either. Most fields are ruled out at once. */
static inline bool field_is_stack(const struct ctf_field *field)
{
	return field->kind == CTF_STRUCT && field->count >= 3 && field->members[0].kind == CTF_ENUM &&
	       (field_is_backtrace(field) || field_is_caller(field));
}

/* The value's field is a stack. */
struct backtrace backtrace_read(const struct ctf_value *value, const struct address_space *space);
void backtrace_deinit(struct backtrace *backtrace);
/* Equal for backtraces that name the same places, wherever their objects were loaded. */
uint64_t backtrace_hash(const struct backtrace *backtrace);
uint64_t stack_entry_hash(const struct stack_entry *entry);

/* "parse at server.c:12", or else the address. */
void stack_entry_print(struct buffer *out, const struct stack_entry *entry);
/* The function's name, or else as above. */
void stack_entry_print_function(struct buffer *out, const struct stack_entry *entry);
/* On one line, with " < " between the frames. */
void backtrace_print_text(struct buffer *out, const struct backtrace *backtrace);
/* An array of frames; for a caller one frame, or null. */
void backtrace_print_json(struct buffer *out, const struct backtrace *backtrace);
