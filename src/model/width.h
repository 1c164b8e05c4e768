/*
 * An argument or a result of unknown type is recorded as its whole register. A narrower type fills only a
 * part of that, so the same bits may stand for two numbers: 0xffffffff is -1 as an int, and 4294967295 as a
 * long. The trace keeps the bits together with what the function's code suggests, and readers show which are
 * in doubt.
 */
#pragma once

#include <stdint.h>

enum width_guess {
	WIDTH_KNOWN,
	WIDTH_MAYBE_INT,   /* It is an int, at most, where its upper half is 0. */
	WIDTH_LIKELY_INT,  /* The code uses only its lower half. */
	WIDTH_LIKELY_BYTE, /* The code sets only its lowest byte, as for a bool. */
	WIDTH_GUESS_COUNT,
};

/* The number that the bits stand for if the type is the narrower one. */
static inline uint64_t width_narrowed(enum width_guess guess, uint64_t bits)
{
	if (guess == WIDTH_KNOWN || (guess == WIDTH_MAYBE_INT && bits >> 32))
		return bits;
	return guess == WIDTH_LIKELY_BYTE ? (uint8_t)bits : (uint64_t)(int32_t)bits;
}
