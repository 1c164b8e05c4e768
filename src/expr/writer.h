/* What write.c shares with the files that write sequences and library types. */
#pragma once

#include "expr/value.h"

#define WRITER_DEPTH_LIMIT 16
/* Members and elements in one value: more cannot fit in an event, unless they are empty. */
#define WRITER_PART_LIMIT (2 * EVENT_SIZE_LIMIT)

struct writer {
	const struct write_options *options;
	op_list *ops;
	size_t string_size;
	size_t depth;
	size_t parts;
	size_t plain_parts; /* numbers that fail together with what holds them */
	size_t tries;	    /* the OP_TRYs around the next op */
	size_t sequences;   /* likewise */
	bool is_held;
	bool in_array; /* one that has a hole */
	bool in_union; /* where a pointer may be no pointer, and is not followed */
	/* Bytes that are yet to be copied. */
	const struct piece *run_memory;
	int64_t run_offset;
	uint64_t run_size;
};

typedef VEC(struct field) field_list;

/* write.c */

/* Ends the run of bytes. */
void writer_flush(struct writer *writer);
/* The list for an op that is no part of a run. */
op_list *writer_ops(struct writer *writer);
/* Whether a part must be optional, so that it does not take its neighbours with it. */
bool writer_fails_alone(const struct writer *writer, const struct value *whole);
const struct type *writer_struct(struct writer *writer, const field_list *fields);

/* Each of these appends ops, and returns the type of what they write. */
const struct type *write_value(struct writer *writer, const struct value *whole);
const struct type *write_part(struct writer *writer, const struct value *part, bool is_optional);
const struct type *write_failure(struct writer *writer, enum value_status status);
/* write_sequence.c */
const struct type *write_sequence(struct writer *writer, const struct value *value);
const struct type *write_container(struct writer *writer, const struct value *value);
/* write_library.c: for an optional, a variant, a tuple or a sequence container. */
const struct type *write_library(struct writer *writer, const struct value *value);
