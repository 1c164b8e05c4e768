/* The interpreter's reads of memory, and of text in it. */
#pragma once

#include "eval/eval.h"

/* A filter gives up on longer text, so that one hit cannot take long. */
#define SCAN_LIMIT ((uint64_t)1 << 20)

struct text {
	uint64_t address;
	uint64_t length;
	uint8_t flags;
};

enum value_status memory_read(struct eval_input *input, uint8_t flags, uint64_t address, void *to,
			      size_t size);
/* Writes `limit` bytes at most, and a NUL. Text that runs into unreadable memory is VALUE_TRUNCATED. */
enum value_status text_fetch(struct eval_input *input, struct text text, uint8_t *to, size_t limit,
			     size_t *written);
enum value_status text_match(struct eval_input *input, struct text text, const uint8_t *pattern,
			     size_t length, uint64_t *matches);
/* Gives one of the OUTCOME_ bits. */
enum value_status text_compare(struct eval_input *input, struct text a, struct text b, uint64_t *outcome);
enum value_status text_length(struct eval_input *input, struct text text, uint64_t *length);
/* Does an OP_PUT_ELEMENTS. */
enum value_status elements_fetch(struct eval_input *input, const struct op *op, uint64_t address,
				 uint64_t count, uint8_t *to, size_t *written);
