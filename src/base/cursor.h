/*
 * The bounds-checked reader of outside bytes, little-endian. A read past the end gives 0 and sets `failed`,
 * which stays set, so that a parser may check once after a run of reads.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ bytes, size ? (const uint8_t *)bytes + size : bytes, false };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

/* Moves past the next `size` bytes and returns them, or returns NULL if there are fewer. */
static inline const uint8_t *cursor_take(struct cursor *cursor, size_t size)
{
	if (size > cursor_left(cursor)) {
		cursor->failed = true;
		cursor->at = cursor->end;
		return NULL;
	}
	cursor->at += size;
	return cursor->at - size;
}

/* Moves past the next `size` bytes and returns a cursor over them, which is empty if there are fewer. */
static inline struct cursor cursor_take_part(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);
	return cursor_over(bytes, bytes ? size : 0);
}

/* Copies the next `size` bytes. */
static inline bool cursor_read(struct cursor *cursor, void *to, size_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);
	if (bytes)
		memcpy(to, bytes, size);
	return bytes;
}

/* Reads an integer of `size` bytes, from 1 to 8. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	cursor_read(cursor, &value, size);
	return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
	unsigned spare = 64 - 8 * (unsigned)size;
	return (int64_t)(cursor_unsigned(cursor, size) << spare) >> spare;
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	uint64_t byte;
	unsigned shift = 0;
	do {
		byte = cursor_unsigned(cursor, 1);
		if (shift < 64) {
			value |= (byte & 0x7f) << shift;
			shift += 7;
		}
	} while (byte & 0x80);
	return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

/* The next NUL-terminated string, or NULL. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t left = cursor_left(cursor);
	const uint8_t *nul = left ? memchr(cursor->at, 0, left) : NULL;
	return (const char *)cursor_take(cursor, nul ? (size_t)(nul - cursor->at) + 1 : left + 1);
}
