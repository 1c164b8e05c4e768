/* The functions of text.h for text in UTF-16 or UTF-32, which they see as UTF-8. */
#pragma once

#include "eval/text.h"

/* A cut never divides a character. */
enum value_status wide_fetch(struct eval_input *input, struct text text, uint8_t *to, size_t limit,
			     size_t *written);
enum value_status wide_match(struct eval_input *input, struct text text, const uint8_t *pattern,
			     size_t length, uint64_t *matches);
enum value_status wide_compare(struct eval_input *input, struct text a, struct text b, uint64_t *outcome);
/* Counts units, as wcslen() does. */
enum value_status wide_length(struct eval_input *input, struct text text, uint64_t *length);
