/* The syntax tree of values and filters. It says only what was written; expr/ gives it meaning. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum expression_kind {
	/* Literals. The `cast` of an integer is its type in arithmetic; without a size, an int. */
	EXPRESSION_INTEGER, /* `number` */
	EXPRESSION_FLOAT,   /* `real` */
	EXPRESSION_STRING,  /* `text`, as a pattern for glob_matches_text() */

	/* Where a value starts. */
	EXPRESSION_NAME,	 /* `text`: a variable or a field, perhaps qualified with "::" */
	EXPRESSION_ARGUMENT,	 /* $arg`number`, from 1 */
	EXPRESSION_RETURN_VALUE, /* $retval */
	EXPRESSION_REGISTER,	 /* %`text` */
	EXPRESSION_SYMBOL,	 /* @`text`+`number` */
	EXPRESSION_CONTEXT,	 /* $ctx.`text` */
	EXPRESSION_APP_CONTEXT,	 /* $app.`text` */
	EXPRESSION_BACKTRACE,	 /* $backtrace, of `number` frames */
	EXPRESSION_CALLER,	 /* $caller */
	EXPRESSION_PARAMETERS,	 /* $params; only as a whole fetch */
	EXPRESSION_VARIABLES,	 /* $vars; likewise */

	/* From the value `left` to another. */
	EXPRESSION_MEMBER,	/* left.`text` or left->`text` */
	EXPRESSION_INDEX,	/* left[`right`], or without that left[`number`] */
	EXPRESSION_DEREFERENCE, /* *left */
	EXPRESSION_ADDRESS,	/* &left */
	EXPRESSION_OFFSET,	/* +`number`(left) */
	EXPRESSION_LENGTH,	/* len(left) */
	EXPRESSION_AT_EXIT,	/* $exit(left) */
	EXPRESSION_C_CAST,	/* (`text`, then `number` stars, and perhaps [`right`])left */
	EXPRESSION_CAST,	/* left:`cast`, and `right` is its count if that is computed */

	/* Operators on `left`. */
	EXPRESSION_NEGATE,
	EXPRESSION_NOT,
	EXPRESSION_INVERT,

	/* Operators on `left` and `right`. */
	EXPRESSION_ADD,
	EXPRESSION_SUBTRACT,
	EXPRESSION_MULTIPLY,
	EXPRESSION_DIVIDE,
	EXPRESSION_REMAINDER,
	EXPRESSION_SHIFT_LEFT,
	EXPRESSION_SHIFT_RIGHT,
	EXPRESSION_BIT_AND,
	EXPRESSION_BIT_XOR,
	EXPRESSION_BIT_OR,
	EXPRESSION_COMPARE, /* true for the OUTCOME_ bits in `number`; see model/op.h */
	EXPRESSION_AND,
	EXPRESSION_OR,
};

enum cast_kind {
	CAST_UNSIGNED,
	CAST_SIGNED,
	CAST_HEX,
	CAST_FLOAT,
	CAST_STRING,
	CAST_TEXT, /* These two always have a computed count. */
	CAST_BYTES,
};

#define COUNT_IS_COMPUTED UINT32_MAX

/* A TYPE. */
struct cast {
	enum cast_kind kind;
	uint32_t size;	/* in bytes; 0 for a string */
	uint32_t count; /* 0 unless it is an array; may be COUNT_IS_COMPUTED */
};

struct expression {
	enum expression_kind kind;
	const struct expression *left;
	const struct expression *right;
	const char *text;
	int64_t number;
	bool is_above_signed; /* `number` is a literal of 2^63 or more, and not a negative one */
	double real;
	struct cast cast;
	/* As it was written, with no NUL after it. */
	const char *spelling;
	int spelling_length;
};

/* For "%.*s". */
#define SPELLED(expression) (expression)->spelling_length, (expression)->spelling

/* Whether it is a path, as opposed to a literal or an operator. A path may begin at one of those. */
static inline bool expression_is_value(const struct expression *expression)
{
	return expression->kind >= EXPRESSION_NAME && expression->kind <= EXPRESSION_CAST;
}

static inline bool expression_is_stack(const struct expression *expression)
{
	return expression->kind == EXPRESSION_BACKTRACE || expression->kind == EXPRESSION_CALLER;
}

/* Where a value starts: `order` in `*order->sizes[3]:u8`. */
static inline const struct expression *expression_root(const struct expression *value)
{
	while (value->left)
		value = value->left;
	return value;
}

/* The name of the field that a root stands for in an event: "arg2" for $arg2. NULL for any other node. */
const char *expression_field_name(const struct expression *root, struct arena *arena);

/* The string, if the node compares $caller with one by == or !=; else NULL. */
const char *expression_caller_pattern(const struct expression *node);

/* Parses a filter by itself. The tree lives in the arena. A syntax error points at its column. */
struct error *filter_parse(const char *text, struct arena *arena, const struct expression **filter);
