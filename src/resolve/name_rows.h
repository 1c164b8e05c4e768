/* Turns the pattern of a filter on the caller into ranges of addresses, so that a hit compares no names. */
#pragma once

#include "arch/code.h"
#include "resolve/scope.h"
#include "runtime/walk_tables.h"

typedef VEC(struct walk_row) walk_row_list;

/* Gives the NAMED_ bits of all code within `extent`, in rows that count from its start. */
void name_rows_make(struct object *object, const struct resolve_options *options, const char *pattern,
		    struct code_range extent, walk_row_list *rows);
