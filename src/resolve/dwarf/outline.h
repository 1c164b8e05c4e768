/*
 * The outline of a function's source: its statements, how they nest, and which are loops or jumps. It says
 * what the line table cannot, such as which lines must run as often as another.
 */
#pragma once

#include "resolve/dwarf/unit.h"

struct statement {
	uint32_t first;	      /* lines, as are the next two */
	uint32_t header_last; /* the last before its first nested statement */
	uint32_t last;
	uint32_t column;      /* of its first token, from 1 */
	uint32_t body_column; /* that of its first nested statement, if that is on the line `header_last`;
				 else 0 */
	const struct statement *parent; /* NULL in the function's own block */
	/* Its neighbours in a run of statements that can be entered only at the top. A label begins a new
	 * run. */
	const struct statement *previous;
	const struct statement *next;
	bool follows_label;
	bool follows_else; /* directly, as in `else if` */
	bool is_choice;	   /* `if`, `switch` or `match` */
	bool is_switch;	   /* or `match` */
	bool is_loop;
	bool is_endless;      /* a loop with no test, such as `for (;;)` */
	bool is_macro_header; /* like `for_each(item, list) { ... }`, which may be a loop */
	bool is_jump;	      /* `return`, `break` and the like */
	bool is_closing;      /* no statement, but the brace that ends a block */
	bool has_choice;      /* a part of its header may not run, as after `&&` */
	bool may_break;	      /* it holds a `break` of an outer statement */
	bool may_continue;    /* or a `continue` */
	bool may_return;      /* it holds any other jump, or is a macro, which may hide one */
};

struct outline {
	uint32_t first; /* the line of the function's declaration */
	uint32_t last;
	const struct statement *
		*by_line; /* the first that begins on each line, else the innermost around it */
	/* For each line, the column of its first `&&`, `||` or `?` that follows an operand; or 0. */
	uint32_t *choice_columns;
	bool has_loop;
	bool can_restart; /* it has a `goto` that leads backwards, or calls itself */
};

/* NULL unless the source is at hand, and has a function of that name where the instance was declared. */
const struct outline *outline_of(struct instance *instance);

/* What outline_of() parses with. `start` is the first token of the line on which the function is declared. */
const struct outline *outline_parse(struct source_token start, const char *name, bool is_rust,
				    struct arena *arena);

/* NULL for a line that belongs to no statement. */
static inline const struct statement *outline_at(const struct outline *outline, uint64_t line)
{
	return outline && line >= outline->first && line <= outline->last
		       ? outline->by_line[line - outline->first]
		       : NULL;
}

enum source_call {
	SOURCE_NO_CALL,
	SOURCE_QUALIFIED_CALL, /* as in `other.name()`, which may be another class's function */
	SOURCE_PLAIN_CALL,
	SOURCE_UNAVAILABLE,
};

/* Whether the source of an instance's function has a call of `name`. Macros are not expanded. */
enum source_call outline_calls(struct instance *instance, const char *name);
/* Whether the instance comes from Rust's `derive`, or is inlined and defined by a macro. */
bool outline_is_generated(struct instance *instance);
