/*
 * The quickest ways to write text, into room that the caller has made. Each returns the end, and may write
 * past it: PUT_SLACK bytes at most.
 */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define PUT_SLACK 32
#define NUMBER_ROOM 32
#define VARINT_ROOM 10
#define EIGHT_DIGITS 100000000

/* The source must be readable for PUT_SLACK bytes, however short it is. */
static inline char *put_short(char *to, const void *bytes, size_t size)
{
	if (size > PUT_SLACK)
		return mempcpy(to, bytes, size);
	memcpy(to, bytes, PUT_SLACK);
	return to + size;
}

static inline char *put_spaces(char *to, size_t count)
{
	for (size_t done = 0; done < count; done += PUT_SLACK)
		memset(to + done, ' ', PUT_SLACK);
	return to + count;
}

/*
 * Returns the eight digits of a number below 10^8, one in each byte, the first in the lowest. It splits the
 * number into halves, quarters and eighths, all in one word. For such small numbers, multiplying by 10486 /
 * 2^20 and 103 / 2^10 divides by 100 and by 10.
 */
static inline uint64_t spread_digits(uint32_t number)
{
	uint64_t fours = number / 10000 | (uint64_t)(number % 10000) << 32;
	uint64_t high = (fours * 10486 >> 20) & 0x0000007f0000007f;
	uint64_t twos = high | (fours - high * 100) << 16;
	high = (twos * 103 >> 10) & 0x000f000f000f000f;
	return high | (twos - high * 10) << 8;
}

static inline void put_digits(char *to, uint64_t digits)
{
	uint64_t text = htole64(digits | 0x3030303030303030);
	memcpy(to, &text, sizeof(text));
}

char *put_long_unsigned(char *to, uint64_t number);

/* The length is found by comparisons, so that the CPU can go on before the digits are computed. */
static inline char *put_unsigned(char *to, uint64_t number)
{
	if (number >= EIGHT_DIGITS)
		return put_long_unsigned(to, number);
	size_t count = number < 10000 ? 1 + (number >= 10) + (number >= 100) + (number >= 1000)
				      : 5 + (number >= 100000) + (number >= 1000000) + (number >= 10000000);
	put_digits(to, spread_digits(number) >> 8 * (8 - count));
	return to + count;
}

/* Unsigned LEB128, which Protocol Buffers and ClickHouse call a varint. */
static inline char *put_varint(char *to, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*to++ = (char)(number | 0x80);
	*to = (char)number;
	return to + 1;
}
