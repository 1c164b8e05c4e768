/* Memory that is released all at once, for trees such as types and plans. A zeroed arena is empty. */
#pragma once

#include "base/memory.h"

struct arena {
	struct arena_block *newest;
};

void arena_deinit(struct arena *arena);
/* Returns zeroed memory that is aligned for any type. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
	__attribute__((returns_nonnull));
char *arena_strndup(struct arena *arena, const char *text, size_t length) __attribute__((returns_nonnull));
char *arena_strdup(struct arena *arena, const char *text) __attribute__((returns_nonnull));
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2)
	__attribute__((returns_nonnull));

#define arena_new(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define arena_copy_vec(arena, vec) \
	arena_copy(arena, (vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)))
