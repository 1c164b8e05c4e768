/*
 * The interpreter of plans and filters, and the reference for generated code. It also runs inside traced
 * programs, so it uses no library and little stack.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "machine/machine.h"
#include "model/op.h"

struct eval_kept {
	uint64_t values[OP_KEPT_LIMIT];
	uint8_t statuses[OP_KEPT_LIMIT];
};

/* What ops can read. A caller embeds this as the first member of its own state, for the two callbacks. */
struct eval_input {
	const uint64_t *registers; /* by DWARF number; with NULL, `ask` gives them */
	/* Reads memory that may be wild, within one page. */
	enum value_status (*read)(struct eval_input *input, uint64_t address, void *to, size_t size);
	/*
	 * Gives the value of an OP_VECTOR, OP_CONTEXT or OP_CALLER_MATCHES. For an OP_PUT_BACKTRACE it writes
	 * at the address in `value`, and puts the size there.
	 */
	enum value_status (*ask)(struct eval_input *input, const struct op *op, uint64_t *value);

	/* For exit programs. */
	enum call_end end;
	uint64_t duration;
	const struct eval_kept *kept;
	const uint8_t *carried;
	size_t carried_size;
};

struct eval_output {
	uint8_t *bytes; /* with room for all that the program can write */
	size_t size;
	uint64_t result; /* the top of the stack */
};

/*
 * Runs ops that passed program_check(), with every OP_ADDRESS already made an OP_CONSTANT. Output is
 * appended. Returns VALUE_OK, or the failure that no OP_TRY caught.
 */
enum value_status eval_run(const struct op *ops, size_t count, struct eval_input *input,
			   struct eval_output *output);
/*
 * The same for ops that may be anything, and may change meanwhile. Each is checked as it runs, OP_TRUSTED
 * is ignored, and the output has `room` bytes, below 64K. An op that is unsound or unknown gives
 * EVAL_BAD_OP.
 */
#define EVAL_BAD_OP VALUE_STATUS_COUNT
enum value_status eval_run_warily(const struct op *ops, size_t count, struct eval_input *input,
				  struct eval_output *output, size_t room);
/* An eval_input's `read` for ops that reach only memory of the caller's own. */
enum value_status eval_read_own(struct eval_input *input, uint64_t address, void *to, size_t size);
/* Whether the filter accepts. */
bool eval_filter(const struct op *ops, size_t count, struct eval_input *input);
