/* Gives meaning to the values and the filter of a probe, at one site. */
#pragma once

#include "language/probe.h"
#include "resolve/value/site.h"

enum probe_shape {
	SHAPE_POINT,
	SHAPE_CALL,   /* --function: only what is about the return is read at the exit */
	SHAPE_RETURN, /* SYMBOL%return: only parameters are read at the entry */
};

struct evaluation {
	struct site *site;
	const struct probe *probe;
	enum probe_shape shape;
	bool in_filter; /* where the names of fields count */
	bool explains;	/* the error will be shown, so it is worth the time to find advice */
	struct program kept[OP_KEPT_LIMIT];
	size_t kept_count;
};

/* ERROR_NOT_FOUND means that this site lacks it, though another copy of the place may have it. */
struct error *evaluate(struct evaluation *evaluation, const struct expression *expression,
		       struct value *value);
/* Readies a value to be read whole: follows a reference, and settles when a string is read. */
struct error *evaluate_finish(struct evaluation *evaluation, struct value *value);
/* Replaces ops that leave a word at the entry with one that gives it at the exit. */
struct error *evaluate_keep(struct evaluation *evaluation, op_list *ops);
/* `duration_ns` or `end`; false for any other name. */
bool exit_field_value(struct site *site, const char *name, struct value *value);
/* An error, with advice, for a value that has this status wherever the place is. */
struct error *evaluate_unreadable(struct evaluation *evaluation, const struct expression *expression,
				  enum value_status status);

struct compiled_filter {
	struct program at_site;
	struct program at_exit;
	/* An operand that can never be read here, or NULL, and why. */
	const struct expression *unreadable;
	enum value_status status;
};

/* filter.c. The programs live in the site's arena. */
struct error *evaluate_filter(struct evaluation *evaluation, struct compiled_filter *filter);
