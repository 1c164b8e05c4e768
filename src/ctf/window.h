/*
 * The part of a stream that is in memory: a file, read piece by piece, or bytes that are fed to it. No
 * descriptor stays open, so a trace may have any number of files.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct ctf_window {
	const char *path;   /* NULL for a stream that is fed from memory */
	uint64_t size;	    /* the size of the whole stream, so far */
	uint64_t offset;    /* where `held` begins in the stream */
	struct buffer held; /* CTF_DECODE_SLACK more bytes are readable */
	size_t read_size;   /* how much to read at once */
};

static inline uint64_t ctf_window_end(const struct ctf_window *window)
{
	return window->offset + window->held.size;
}

/* Reads the file from `offset` on, and further than before. After a failure, the stream ends there. */
struct error *ctf_window_load(struct ctf_window *window, uint64_t offset);
/* Appends bytes to a stream that is fed from memory. Those before the offset `needed` may be dropped. */
void ctf_window_feed(struct ctf_window *window, const void *bytes, size_t size, uint64_t needed);
