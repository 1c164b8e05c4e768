/* A growable string of bytes. A zeroed one is empty. */
#pragma once

#include "base/memory.h"

struct buffer {
	uint8_t *bytes;
	size_t size;
	size_t capacity;
};

void buffer_deinit(struct buffer *buffer);
/* Makes room for `extra` more bytes, and returns where that room begins. The size does not change. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t extra) __attribute__((returns_nonnull));
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* Appends zeroes until the size is a multiple of `unit`. */
void buffer_align(struct buffer *buffer, size_t unit);
/* Returns the content with a NUL after it. The pointer is valid until the buffer next changes. */
char *buffer_text(struct buffer *buffer) __attribute__((returns_nonnull));
/* Returns the content as a string that the caller owns, and leaves the buffer empty. */
char *buffer_take_text(struct buffer *buffer) __attribute__((returns_nonnull));
