/* Compressed sections (zlib, zstd, and the older .zdebug_*), and compressed files (xz, zstd and gzip). */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum compression {
	COMPRESSION_NONE,
	COMPRESSION_ZLIB,
	COMPRESSION_ZSTD,
};

struct section_content {
	enum compression compression;
	struct cursor bytes; /* without the header that describes the compression */
	size_t size;	     /* once inflated */
};

/* Reads the header of a section's bytes, if it has one. False if that is damaged, or names another method. */
bool section_content_of(const char *name, uint64_t flags, struct cursor bytes,
			struct section_content *content);
/* Writes exactly `size` bytes of a compressed content. False if it is damaged. */
bool section_content_inflate(const struct section_content *content, void *to);

bool stream_is_compressed(struct cursor bytes);
/* Appends the content. False if it is damaged, or would be longer than `limit`. */
bool stream_inflate(struct cursor bytes, size_t limit, struct buffer *content);
