#include "base/text_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/text.h"

#define PIECE 65536
#define UTF8_MARK "\xef\xbb\xbf"

static struct error *read_bounded(const char *path, size_t limit, struct buffer *content)
{
	scoped_close int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	for (ssize_t size = 1; size && content->size <= limit;) {
		size = file < 0 ? -1 : read(file, buffer_reserve(content, PIECE), PIECE);
		if (size < 0 && errno != EINTR)
			return error_system("cannot read %s", path);
		content->size += (size_t)MAX(size, 0);
	}
	if (content->size > limit)
		return error_new(ERROR_USAGE, "%s is too large; the limit is %zu MB", path, limit >> 20);
	return NULL;
}

static bool begins_with(const struct buffer *content, const char *start)
{
	return content->size >= strlen(start) && !memcmp(content->bytes, start, strlen(start));
}

/* This avoids iconv(), which loads modules of the system's glibc that may not suit the bundle's. */
static bool convert_utf16(struct buffer *content)
{
	bool is_big_endian = content->bytes[0] == 0xfe;
	bool is_valid = content->size % 2 == 0;
	struct buffer converted = { 0 };
	uint32_t high = 0; /* the first half of a surrogate pair */
	for (size_t at = 2; is_valid && at < content->size; at += 2) {
		uint32_t unit = content->bytes[at + !is_big_endian] << 8 | content->bytes[at + is_big_endian];
		bool is_high = (unit & 0xfc00) == 0xd800;
		bool is_low = (unit & 0xfc00) == 0xdc00;
		is_valid = is_low == (high != 0);
		if (is_valid && !is_high)
			text_append_character(&converted,
					      is_low ? 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff))
						     : unit);
		high = is_high ? unit : 0;
	}
	buffer_deinit(content);
	*content = converted;
	return is_valid && !high;
}

struct error *text_file_read(const char *path, size_t limit, struct buffer *text)
{
	TRY(read_bounded(path, limit, text));
	if ((begins_with(text, "\xff\xfe") || begins_with(text, "\xfe\xff")) && !convert_utf16(text))
		return error_new(ERROR_USAGE,
				 "%s begins as UTF-16, but cannot be read as that; save it as UTF-8", path);
	size_t kept = 0;
	size_t line = 1;
	for (size_t at = begins_with(text, UTF8_MARK) ? strlen(UTF8_MARK) : 0; at < text->size; at++) {
		uint8_t byte = text->bytes[at];
		if (!byte)
			return error_new(ERROR_USAGE,
					 "%s:%zu: this is not text, as it has a NUL; save it as UTF-8", path,
					 line);
		if (byte == '\r' && at + 1 < text->size && text->bytes[at + 1] == '\n')
			continue;
		text->bytes[kept++] = byte == '\r' ? '\n' : byte;
		line += byte == '\r' || byte == '\n';
	}
	text->size = kept;
	return NULL;
}
