/* What the parsers of this folder share: a position in the text, its words and numbers, and errors. */
#pragma once

#include "language/expression.h"

#define TEXT_LIMIT 65536
#define NESTING_LIMIT 64
#define NODE_LIMIT 2048 /* which also bounds the recursion of whoever walks a tree */

struct scanner {
	struct arena *arena;
	const char *text;
	const char *at;
	bool in_filter;
	size_t brackets; /* how many are open */
	size_t nesting;
	size_t node_count;
};

/* Spaces separate a probe's fetches. In a filter, and inside brackets, they separate nothing. */
static inline bool scanner_ignores_spaces(const struct scanner *scanner)
{
	return scanner->in_filter || scanner->brackets;
}

/* Works on a copy of the text, in the arena. */
struct error *scanner_init(struct scanner *scanner, const char *text, struct arena *arena);
/* Shows the text, with a mark under `where`. */
struct error *scanner_error(const struct scanner *scanner, const char *where, const char *format, ...)
	PRINTF_LIKE(3) MAKES_ERROR;

void scanner_skip_spaces(struct scanner *scanner);
/* Steps over `token` if it comes next; after any spaces, where those are ignored. */
bool scanner_accept(struct scanner *scanner, const char *token);
bool is_identifier_byte(char byte);
/* The length of the identifier that begins the text, or 0. */
size_t identifier_length(const char *text);
/* Takes the next `length` bytes. */
const char *scanner_take(struct scanner *scanner, size_t length);
/* Octal, decimal or hexadecimal. `what` names it in an error: "an offset". */
struct error *scanner_number(struct scanner *scanner, const char *what, uint64_t *number);

/* A copy of `node` that is spelled from `start` up to the scanner's position. */
struct error *scanner_node(struct scanner *scanner, const char *start, struct expression node,
			   const struct expression **made);
/* Counts one more level of nesting, which the caller takes back with `nesting--`. */
struct error *scanner_descend(struct scanner *scanner);

/* VALUE [":" TYPE] */
struct error *parse_typed_value(struct scanner *scanner, const struct expression **value);
/* The members, indexes and TYPE that may follow `*value`, which was spelled from `start`. */
struct error *parse_value_suffixes(struct scanner *scanner, const char *start,
				   const struct expression **value);
/* Whether +OFFSET( or -OFFSET( comes next. */
bool offset_comes_next(const struct scanner *scanner);
/* EXPR and then `closer`, after the opening bracket has been taken. */
struct error *parse_bracketed(struct scanner *scanner, const char *closer, const struct expression **result);
/* An operand, with any of + - ! ~ before it. */
struct error *parse_unary(struct scanner *scanner, const struct expression **result);
/* Whether "(" C_TYPE ")" comes next, and not an expression in parentheses. */
bool c_type_comes_next(const struct scanner *scanner);
/* Takes that, and fills in all of an EXPRESSION_C_CAST but its operand. */
struct error *parse_c_type(struct scanner *scanner, struct expression *node);
/* EXPR, up to the end of the text. */
struct error *parse_filter(struct scanner *scanner, const struct expression **filter);

struct probe;
struct fetch;

/* [OBJECT "@"] PLACE */
struct error *parse_place(struct scanner *scanner, struct probe *probe);
/* [FETCH...] ["if" EXPR], up to the end of the text. */
struct error *parse_fetches_and_filter(struct scanner *scanner, struct probe *probe);
/* Gives a name of its own to each fetch that the user has not named. */
void name_fetches(struct fetch *fetches, size_t count, struct arena *arena);
