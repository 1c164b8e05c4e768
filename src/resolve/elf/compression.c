/* libelf is not asked to inflate: before 0.189 it lacks zstd, and libdeflate is several times faster than
 * zlib. */
#include "resolve/elf/compression.h"

#include <elf.h>
#include <endian.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#define COMPRESSED_WITH_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older C libraries lack */
/* No stream of the format inflates by more than this, so a header that claims more is damaged. */
#define DEFLATE_BEST_RATIO 1032
#define ZSTD_BEST_RATIO 32768
#define XZ_MEMORY_LIMIT (256 << 20)
#define CHUNK (64 << 10)

#define XZ_MAGIC \
	"\xfd"   \
	"7zXZ"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"
#define GZIP_MAGIC "\x1f\x8b"

static bool begins_with(struct cursor bytes, const char *magic)
{
	const uint8_t *start = cursor_take(&bytes, strlen(magic));
	return start && !memcmp(start, magic, strlen(magic));
}

bool section_content_of(const char *name, uint64_t flags, struct cursor bytes,
			struct section_content *content)
{
	Elf64_Chdr header = { .ch_type = ELFCOMPRESS_ZLIB };
	if (flags & SHF_COMPRESSED) {
		cursor_read(&bytes, &header, sizeof(header));
	} else if (!strncmp(name, ".zdebug_", strlen(".zdebug_")) && begins_with(bytes, "ZLIB")) {
		cursor_take(&bytes, strlen("ZLIB"));
		header.ch_size = be64toh(cursor_unsigned(&bytes, sizeof(uint64_t)));
	} else {
		*content = (struct section_content){ COMPRESSION_NONE, bytes, cursor_left(&bytes) };
		return true;
	}
	bool is_zstd = header.ch_type == COMPRESSED_WITH_ZSTD;
	*content = (struct section_content){ is_zstd ? COMPRESSION_ZSTD : COMPRESSION_ZLIB, bytes,
					     header.ch_size };
	return !bytes.failed && (is_zstd || header.ch_type == ELFCOMPRESS_ZLIB) &&
	       header.ch_size / (is_zstd ? ZSTD_BEST_RATIO : DEFLATE_BEST_RATIO) <= cursor_left(&bytes);
}

bool section_content_inflate(const struct section_content *content, void *to)
{
	const struct cursor *bytes = &content->bytes;
	if (content->compression == COMPRESSION_ZSTD)
		return ZSTD_decompress(to, content->size, bytes->at, cursor_left(bytes)) == content->size;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool worked = inflater && !libdeflate_zlib_decompress(inflater, bytes->at, cursor_left(bytes), to,
							      content->size, NULL);
	libdeflate_free_decompressor(inflater);
	return worked;
}

static bool inflate_xz(struct cursor bytes, size_t limit, struct buffer *content)
{
	scoped(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0);
	stream.next_in = bytes.at;
	stream.avail_in = cursor_left(&bytes);
	while (result == LZMA_OK && content->size <= limit) {
		stream.next_out = buffer_reserve(content, CHUNK);
		stream.avail_out = CHUNK;
		result = lzma_code(&stream, LZMA_FINISH);
		content->size += CHUNK - stream.avail_out;
	}
	return result == LZMA_STREAM_END;
}

static bool inflate_zstd(struct cursor bytes, size_t limit, struct buffer *content)
{
	ZSTD_DCtx *stream = ZSTD_createDCtx();
	ZSTD_inBuffer input = { bytes.at, cursor_left(&bytes), 0 };
	size_t awaited = 1; /* 0 at the end of a frame */
	for (bool has_more = stream; has_more && content->size <= limit;) {
		ZSTD_outBuffer output = { buffer_reserve(content, CHUNK), CHUNK, 0 };
		awaited = ZSTD_decompressStream(stream, &output, &input);
		content->size += output.pos;
		has_more = !ZSTD_isError(awaited) &&
			   (input.pos < input.size || (awaited && output.pos == CHUNK));
	}
	ZSTD_freeDCtx(stream);
	return !awaited;
}

/* The last four bytes hold the size. */
static bool inflate_gzip(struct cursor bytes, size_t limit, struct buffer *content)
{
	struct cursor trailer = bytes;
	cursor_take(&trailer, cursor_left(&bytes) - sizeof(uint32_t));
	size_t size = cursor_unsigned(&trailer, sizeof(uint32_t));
	if (size > limit || size / DEFLATE_BEST_RATIO > cursor_left(&bytes))
		return false;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool worked = inflater && !libdeflate_gzip_decompress(inflater, bytes.at, cursor_left(&bytes),
							      buffer_reserve(content, size), size, NULL);
	libdeflate_free_decompressor(inflater);
	content->size += worked ? size : 0;
	return worked;
}

bool stream_is_compressed(struct cursor bytes)
{
	return begins_with(bytes, XZ_MAGIC) || begins_with(bytes, ZSTD_MAGIC) ||
	       begins_with(bytes, GZIP_MAGIC);
}

bool stream_inflate(struct cursor bytes, size_t limit, struct buffer *content)
{
	bool worked = begins_with(bytes, XZ_MAGIC)     ? inflate_xz(bytes, limit, content)
		      : begins_with(bytes, ZSTD_MAGIC) ? inflate_zstd(bytes, limit, content)
						       : inflate_gzip(bytes, limit, content);
	return worked && content->size <= limit;
}
