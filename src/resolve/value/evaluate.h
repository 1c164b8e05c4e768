/*
 * A probe's site as a source of values (expr/compiler.h). A name there may be one of the probe's own fields,
 * or a variable that DWARF, BTF or a USDT note describes.
 */
#pragma once

#include "expr/compiler.h"
#include "language/probe.h"
#include "resolve/value/site.h"

enum probe_shape {
	SHAPE_POINT,
	SHAPE_CALL,   /* --function: only what is about the return is read at the exit */
	SHAPE_RETURN, /* SYMBOL%return: only parameters are read at the entry */
};

struct evaluation {
	struct compiler compiler;
	struct site *site;
	const struct probe *probe;
	enum probe_shape shape;
	bool in_filter; /* where the names of fields count */
	bool explains;	/* the error will be shown, so it is worth the time to find advice */
};

void evaluation_init(struct evaluation *evaluation, struct site *site, const struct probe *probe,
		     enum probe_shape shape);
/* Compiles the probe's filter, if it has one. The programs live in the site's arena. */
struct error *evaluate_filter(struct evaluation *evaluation, struct compiled_filter *filter);
/* `duration_ns` or `end`; false for any other name. */
bool exit_field_value(struct site *site, const char *name, struct value *value);
/* An error, with advice, for a value that has this status wherever the place is. */
struct error *evaluate_unreadable(struct evaluation *evaluation, const struct expression *expression,
				  enum value_status status);
