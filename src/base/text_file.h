/* Reads a text file in any of the encodings and line endings that editors save. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/*
 * Fills an empty buffer with the file as UTF-8, with no byte-order mark and no NUL, and with '\n' for CRLF
 * and CR. UTF-16 is known by its mark. A file of more than `limit` bytes is refused before it is all read.
 */
struct error *text_file_read(const char *path, size_t limit, struct buffer *text);
