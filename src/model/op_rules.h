/* The rules that each op must obey, for program_check() and the interpreter. They depend on no library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/backtrace.h"
#include "model/op.h"

/* How an op changes the stack. */
static inline void op_stack_effect(const struct op *op, size_t *popped, size_t *pushed)
{
	static const uint8_t effects[OP_CODE_COUNT][2] = {
		[OP_CONSTANT... OP_KEPT] = { 0, 1 },
		[OP_LOAD] = { 1, 1 },
		[OP_PICK] = { 0, 1 },
		[OP_DROP] = { 1, 0 },
		[OP_SWAP] = { 2, 2 },
		[OP_ROTATE] = { 3, 3 },
		[OP_EXTEND... OP_IS_ZERO] = { 1, 1 },
		[OP_ADD... OP_FLOAT_COMPARE] = { 2, 1 },
		[OP_FLOAT_FROM_INTEGER... OP_FLOAT_FROM_SINGLE] = { 1, 1 },
		[OP_FLOAT_FROM_EXTENDED] = { 2, 1 },
		[OP_SKIP_IF_ZERO... OP_SKIP_IF_NONZERO] = { 1, 0 },
		[OP_MATCH] = { 2, 1 },
		[OP_TEXT_COMPARE] = { 4, 1 },
		[OP_PUT... OP_PUT_MEMORY] = { 1, 0 },
		[OP_PUT_TEXT] = { 2, 0 },
		[OP_TEXT_LENGTH] = { 2, 1 },
		[OP_PUT_ELEMENTS] = { 2, 0 },
		[OP_CALLER_MATCHES] = { 0, 1 },
	};
	*popped = effects[op->code][0];
	*pushed = effects[op->code][1];
}

static inline bool op_reads_memory(const struct op *op)
{
	return op->code == OP_LOAD || op->code == OP_MATCH || op->code == OP_TEXT_COMPARE ||
	       op->code == OP_TEXT_LENGTH || op->code == OP_PUT_MEMORY || op->code == OP_PUT_TEXT ||
	       op->code == OP_PUT_ELEMENTS;
}

static inline bool op_walks_stack(const struct op *op)
{
	return op->code == OP_PUT_BACKTRACE || op->code == OP_CALLER_MATCHES;
}

/* Whether it reads more of the stack than the return address of a function that has no frame yet. */
static inline bool op_walks_wild_memory(const struct op *op)
{
	return op->code == OP_PUT_BACKTRACE && (op->value > CALLER_DEPTH || op->size != OP_AT_ENTRY);
}

/* The bytes in one unit of a text with these flags. */
static inline unsigned text_unit_size(uint8_t flags)
{
	return flags & OP_UTF32 ? 4 : flags & OP_UTF16 ? 2 : 1;
}

static inline bool op_operands_fit(const struct op *op)
{
	switch (op->code) {
	case OP_LOAD:
	case OP_PUT:
		return op->size >= 1 && op->size <= 8;
	case OP_EXTEND:
		return op->size >= 1 && op->size <= 64;
	case OP_VECTOR:
		return op->value == 0 || op->value == 8;
	case OP_PUT_ELEMENTS:
		return op->size && op->value >= 0 && op->value <= EVENT_SIZE_LIMIT;
	case OP_PUT_BACKTRACE:
		return op->value >= 1 && op->value <= BACKTRACE_DEPTH_LIMIT;
	case OP_KEPT:
		return op->index < OP_KEPT_LIMIT;
	case OP_FAIL:
		return op->index > VALUE_TRUNCATED && op->index < VALUE_STATUS_COUNT;
	case OP_SKIP ... OP_MATCH:
	case OP_PUT_MEMORY:
	case OP_PUT_TEXT:
	case OP_TRY:
		return op->value >= 0 && op->value <= INT32_MAX;
	default:
		return op->code < OP_CODE_COUNT;
	}
}

/* The most bytes that the op writes. The caller accounts for OP_PUT_CARRIED. */
static inline size_t op_output_size(const struct op *op)
{
	switch (op->code) {
	case OP_PUT:
		return op->size;
	case OP_PUT_MEMORY:
		return (size_t)op->value;
	case OP_PUT_TEXT:
		return (size_t)op->value + 1;
	case OP_PUT_ELEMENTS:
		return sizeof(uint32_t) + (size_t)op->value * op->size;
	case OP_PUT_BACKTRACE:
		return backtrace_size((size_t)op->value);
	default:
		return op->code == OP_TRY;
	}
}
