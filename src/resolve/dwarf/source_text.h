/* Reads the source files that debug information names, where they are at hand. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"
#include "resolve/elf/object.h"

struct instance;

/* Fills an empty buffer with the file, from the object's root or else Sonde's. Returns false if there is
 * none. */
bool source_text_read(const struct object *object, const char *path, struct buffer *text);

/* The latest file that source_body_calls() read. A zeroed one is empty. */
struct source_cache {
	const char *path;
	struct buffer text;
	VEC(uint32_t) line_starts;
};

void source_cache_deinit(struct source_cache *cache);

enum source_call {
	SOURCE_NO_CALL,
	SOURCE_QUALIFIED_CALL, /* as in `other.name()`, which may be another class's function */
	SOURCE_PLAIN_CALL,
	SOURCE_UNAVAILABLE,
};

/* Whether the text of an instance's function has a call of `name`. Macros are not expanded. */
enum source_call source_body_calls(struct instance *instance, const char *name);
