/*
 * The one checker and compiler of expressions, for fetches and filters alike.
 *
 * Expressions are evaluated in very different places: at a probe, in libsonde, on the kernel's events, and on
 * a trace. To mean the same in all of them, they are all compiled here. Each place is a *source* of values,
 * and says only what type a name has and which ops reach it: that is a struct value. Members, indexes, casts,
 * operators and all their rules are the compiler's.
 *
 *     tree --path.c--> struct value --write.c--> ops that record it
 *                           `--operators.c, compare.c, arithmetic.c--> ops that test it, or compute another
 */
#pragma once

#include "expr/value.h"

struct compiler;

struct value_source {
	/*
	 * Gives the value at the start of a path: a name, $arg1, $retval, %rax, @symbol or $ctx.NAME.
	 * `accessor` is what is applied to it next, or NULL. ERROR_NOT_FOUND means that this site or event
	 * lacks it, though another may have it.
	 */
	struct error *(*find)(struct compiler *compiler, const struct expression *root,
			      const struct expression *accessor, struct value *value);
	/* Replaces value_access() for a member or an index, where parts lie at no fixed offsets. May be NULL.
	 */
	struct error *(*enter)(struct compiler *compiler, const struct expression *accessor,
			       struct value *value);
	/* Gives the type that a cast names, such as "struct square"; or NULL. May be NULL itself. */
	const struct source_type *(*find_type)(struct compiler *compiler, const char *name);
	/* Adds the ops of `$caller == PATTERN`. NULL where the ops cannot look at a stack. */
	struct error *(*match_caller)(struct compiler *compiler, const char *pattern, op_list *ops);
	/* Pointers can be followed. Otherwise there are only an event's fields and contexts, as copies. */
	bool has_memory;
	/*
	 * The ops run in this process, on a trace. They may then point into the compiler's arena. Since one
	 * filter meets events of many kinds there, a part after && or || that does not suit the event is no
	 * error, but fails if it is reached.
	 */
	bool is_trace;
};

/* A source embeds this as the first member of its own state, and fills in the first three members. */
struct compiler {
	const struct value_source *source;
	struct arena *arena;  /* holds all results */
	bool follows_at_exit; /* a pointer is taken at a call's entry, and its target is read at the exit */
	bool has_exit;	      /* the site opens a call */

	/* The programs that run at a call's entry, and whose results OP_KEPT gives at its exit. */
	struct program kept[OP_KEPT_LIMIT];
	size_t kept_count;
	bool lacks_address; /* '&' was applied to a value that is not in memory here */
	const char *remark; /* why a valid filter may not select what the user expects; or NULL */
	/* The first operand of a filter that can never be read here, and why; or NULL. */
	const struct expression *unreadable;
	enum value_status status;
};

struct compiled_filter {
	/* Each accepts if it is empty, or leaves a word other than 0. Only a call has an exit. */
	struct program at_site;
	struct program at_exit;
};

/* value_write() then records the value. */
struct error *compile_value(struct compiler *compiler, const struct expression *expression,
			    struct value *value);
/* The caller must pass the programs to program_check(), which refuses those that need too deep a stack. */
struct error *compile_filter(struct compiler *compiler, const struct expression *expression,
			     struct compiled_filter *filter);

/* The rest is for sources. */

/* Readies a value to be read whole, as compile_value() does last: a reference is followed, for one. */
struct error *compile_whole(struct compiler *compiler, struct value *value);
/* Replaces ops that leave a word at a call's entry with one op that gives that word at the exit. */
struct error *compile_kept(struct compiler *compiler, op_list *ops);
/* Gives the ops that leave a count or an index, where there is only one moment. */
struct error *compile_count(struct compiler *compiler, const struct expression *expression,
			    struct program *count);
/* Makes a value of a call's entry one of its exit. A word is kept, and of anything else the address. */
struct error *compile_kept_value(struct compiler *compiler, struct value *value);
/* Compiles the count or index of a value. If either is of a call's exit, the other is kept until then. */
struct error *compile_count_of(struct compiler *compiler, const struct expression *expression,
			       struct value *value, struct program *count);
/* Gives $ctx.NAME, where OP_CONTEXT can tell it. */
struct error *compile_context(struct compiler *compiler, const char *name, struct value *value);
/* Goes from a pointer or a reference to its target. */
struct error *compile_target(struct compiler *compiler, struct value *value);
