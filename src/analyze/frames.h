/* What the code at an address is: its object, and its function and line with those that it is inlined in. */
#pragma once

#include "analyze/symbols.h"

/* Any of the first three may be NULL, where it is not known. */
struct frame {
	const char *object;
	const char *function;
	const char *file;
	uint32_t line;
	bool is_inlined;  /* in the next frame */
	const char *text; /* "parse at server.c:12", with no control character; NULL if only its address is
			     known */
	uint64_t hash;	  /* equal for one place in the source or, with no line, in the object */
};

/* The innermost first. There is at least one. They last as long as the space's symbols. */
struct frame_run {
	const struct frame *frames;
	size_t count;
};

/* With `is_return`, the frames are those of the call before the address. */
struct frame_run frames_at(const struct address_space *space, uint64_t address, bool is_return);
void frame_cache_destroy(struct frame_cache *cache);
