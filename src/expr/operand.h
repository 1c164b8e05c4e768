/* A part of an expression whose type is checked and whose ops are made. For the files that compile operators.
 */
#pragma once

#include "expr/compiler.h"

enum operand_kind {
	OPERAND_INTEGER, /* its ops leave a word */
	OPERAND_FLOAT,	 /* the bits of a double */
	OPERAND_VARIANT, /* the number of the part that it holds, which only a name can be compared with */
	OPERAND_TEXT,	 /* an address and a length */
	OPERAND_PATTERN, /* a string literal, which has no ops */
};

/* The result of a bitwise operator has the later of its operands' signs. */
enum operand_sign {
	SIGN_NONE, /* A literal or untyped memory takes the sign of what it is compared with. */
	SIGN_SIGNED,
	SIGN_UNSIGNED,
};

struct operand {
	const struct expression *expression;
	enum operand_kind kind;
	enum moment moment;
	op_list ops;
	bool is_truth;		/* 0 or 1 */
	enum operand_sign sign; /* of an integer */
	struct cast promoted;	/* the type of an integer in arithmetic; without a size, an int */
	uint8_t text_flags;
	const struct source_type *type; /* of a value, or of the result of arithmetic; else NULL */
	const struct value *pointer;	/* a `char *`, which can also be taken as an address; else NULL */
};

static inline void operand_deinit(struct operand *operand)
{
	vec_deinit(&operand->ops);
}

#define scoped_operand scoped(operand_deinit) struct operand

struct error *operand_compile(struct compiler *compiler, const struct expression *expression,
			      struct operand *result);
/* Makes an operand of the value that `expression` has given. */
struct error *operand_load(struct compiler *compiler, const struct expression *expression, struct value value,
			   struct operand *result);
void operand_set_constant(struct operand *operand, int64_t number);
/* "an integer (int)" */
const char *operand_described(const struct operand *operand, struct arena *arena);
/* Makes a `char *` an integer, and leaves any other operand as it is. */
void operand_take_as_address(struct compiler *compiler, struct operand *operand);
/* Appends `right` and the op to `left`, keeping the one that is about the entry if need be. */
struct error *operands_join(struct compiler *compiler, struct operand *left, struct operand *right,
			    struct op op);
/* arithmetic.c */
struct error *operand_compile_arithmetic(struct compiler *compiler, const struct expression *expression,
					 struct operand *result);
/* The type to which C converts two integers before it combines them. */
struct cast promoted_together(struct cast left, struct cast right);
/* Compiles a count or an index. */
struct error *operand_compile_count(struct compiler *compiler, const struct expression *expression,
				    struct operand *result);
/* integers.c */
struct error *operands_compare_integers(struct compiler *compiler, const struct expression *comparison,
					struct operand *left, struct operand *right);
/* Makes an integer whose width is only guessed the narrower number, and remarks on that. */
void operand_narrow(struct compiler *compiler, struct operand *operand);
/* The same without the remark. */
void operand_add_narrowing(struct operand *operand);
/* Makes such an integer 0 where the narrower number is. */
void operand_narrow_truth(struct operand *operand);
/* compare.c */
struct error *operand_compile_comparison(struct compiler *compiler, const struct expression *expression,
					 struct operand *result);
