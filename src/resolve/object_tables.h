/* The tables by which a process walks through an object's frames, and judges a filter on the caller. */
#pragma once

#include "arch/code.h"
#include "resolve/scope.h"
#include "runtime/walk_tables.h"

/* The file addresses that the tables are for. Their rows count from `start`. */
struct code_range object_tables_extent(const struct object *object);
/* The object owns these. A pattern is a string of a filter. Neither downloads anything. */
const struct walk_table *object_frame_table(struct object *object, const struct resolve_options *options);
const struct walk_table *object_name_table(struct object *object, const struct resolve_options *options,
					   const char *pattern);
