/* The ops that addresses are computed with, which the interpreter and the analysis of code must agree on. */
#pragma once

#include "model/op.h"

static inline bool op_is_linear(enum op_code code)
{
	return code == OP_ADD || code == OP_SUBTRACT || code == OP_MULTIPLY || code == OP_SHIFT_LEFT;
}

static inline uint64_t op_linear_result(enum op_code code, uint64_t a, uint64_t b)
{
	if (code == OP_SHIFT_LEFT)
		return b < 64 ? a << b : 0;
	return code == OP_ADD ? a + b : code == OP_SUBTRACT ? a - b : a * b;
}
