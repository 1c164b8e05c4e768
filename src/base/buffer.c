#include "base/buffer.h"

#include <string.h>

#include "base/vec.h"

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}

uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
	buffer->bytes = vec_grown(buffer->bytes, &buffer->capacity, buffer->size + extra, 1);
	return buffer->bytes + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
	if (size)
		memcpy(buffer_reserve(buffer, size), bytes, size);
	buffer->size += size;
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
	buffer_append(buffer, text, strlen(text));
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
	scoped_free char *text = xformat_arguments(format);
	buffer_append_text(buffer, text);
}

void buffer_align(struct buffer *buffer, size_t unit)
{
	size_t gap = ALIGN_UP(buffer->size, unit) - buffer->size;
	memset(buffer_reserve(buffer, gap), 0, gap);
	buffer->size += gap;
}

char *buffer_text(struct buffer *buffer)
{
	*buffer_reserve(buffer, 1) = 0;
	return (char *)buffer->bytes;
}

char *buffer_take_text(struct buffer *buffer)
{
	char *text = buffer_text(buffer);
	*buffer = (struct buffer){ 0 };
	return text;
}
