/* A span as the user wrote it: NAME=START[KEY,...]..END[KEY,...]. docs/stat.md says what it means. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "model/aggregation.h"

struct span_end {
	const char *event; /* the name of an event or a function */
	const char *keys[AGGREGATION_KEY_LIMIT];
	size_t key_count;
};

struct span {
	const char *name;
	struct span_end start;
	struct span_end end; /* has as many keys as the start */
};

/* The span's texts live in the arena. */
struct error *span_parse(const char *text, struct arena *arena, struct span *span);
/* Splits "a, b[0]" at its commas, and appends the names. It refuses an empty one, and more than `limit`. */
struct error *names_parse(const char *text, struct arena *arena, const char **names, size_t *count,
			  size_t limit);
