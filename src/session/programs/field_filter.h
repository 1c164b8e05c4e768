/*
 * Compiles filters against the fields of a tracepoint or of a kernel's event. As model/registry.h describes,
 * OP_REGISTER gives the address of the field with that number.
 */
#pragma once

#include "language/expression.h"
#include "model/program.h"
#include "session/programs/offering.h"

/* With this flag, OP_REGISTER gives the length of an optional string instead, with TEXT_CUT if it was cut. */
#define FIELD_TEXT_LENGTH 1

struct error *field_filter_compile(const struct expression *filter, const struct field *fields, size_t count,
				   struct arena *arena, struct program *program);
/* Widens `ops`, which is empty or came from here, to accept what this filter does too. An error leaves it
 * alone. */
struct error *field_filter_add(const struct expression *filter, const struct offered_event *event,
			       op_list *ops);
