#include "eval/float.h"

#define SIGN ((uint64_t)1 << 63)
#define FRACTION_BITS 52
#define INFINITE ((uint64_t)0x7ff << FRACTION_BITS)
#define QUIET ((uint64_t)1 << (FRACTION_BITS - 1))

unsigned float_compare(uint64_t a, uint64_t b)
{
	int64_t a_size = (int64_t)(a & ~SIGN);
	int64_t b_size = (int64_t)(b & ~SIGN);
	if (a_size > (int64_t)INFINITE || b_size > (int64_t)INFINITE)
		return OUTCOME_UNORDERED;
	return OUTCOME(a & SIGN ? -a_size : a_size, b & SIGN ? -b_size : b_size);
}

/* The double nearest to significand * 2^exponent, with ties to even. */
static uint64_t compose(bool negative, uint64_t significand, int exponent)
{
	uint64_t sign = negative ? SIGN : 0;
	if (!significand)
		return sign;
	int zeroes = __builtin_clzll(significand);
	int biased = exponent + 63 - zeroes + 1023;
	if (biased >= 0x7ff)
		return sign | INFINITE;
	int dropped = 63 - FRACTION_BITS + (biased < 1 ? 1 - biased : 0);
	if (dropped > 64)
		return sign;
	significand <<= zeroes;
	uint64_t kept = dropped < 64 ? significand >> dropped : 0;
	uint64_t rest = significand << (64 - dropped);
	kept += rest > SIGN || (rest == SIGN && (kept & 1));
	/* The leading bit of `kept`, and any carry out of rounding, add to the exponent. */
	return sign | (((uint64_t)(biased < 1 ? 0 : biased - 1) << FRACTION_BITS) + kept);
}

static uint64_t not_finite(bool negative, bool is_nan)
{
	return (negative ? SIGN : 0) | INFINITE | (is_nan ? QUIET : 0);
}

uint64_t float_from_integer(uint64_t value, bool is_signed)
{
	bool negative = is_signed && (value & SIGN);
	return compose(negative, negative ? -value : value, 0);
}

uint64_t float_from_single(uint32_t single)
{
	int exponent = (int)(single >> 23 & 0xff);
	uint32_t fraction = single & 0x7fffff;
	if (exponent == 0xff)
		return not_finite(single >> 31, fraction);
	if (!exponent)
		return compose(single >> 31, fraction, 1 - 127 - 23);
	return (single >> 31 ? SIGN : 0) | (uint64_t)(exponent + 1023 - 127) << FRACTION_BITS |
	       (uint64_t)fraction << (FRACTION_BITS - 23);
}

uint64_t float_from_extended(uint64_t significand, uint16_t sign_and_exponent)
{
	int exponent = sign_and_exponent & 0x7fff;
	if (exponent == 0x7fff)
		return not_finite(sign_and_exponent >> 15, significand << 1);
	return compose(sign_and_exponent >> 15, significand, (exponent ? exponent : 1) - 16383 - 63);
}
