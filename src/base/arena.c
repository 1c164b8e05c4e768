#include "base/arena.h"

#include <string.h>

#define FIRST_BLOCK_SIZE ((size_t)2048)
#define LARGEST_BLOCK_SIZE ((size_t)256 * 1024)

struct arena_block {
	struct arena_block *older;
	size_t used;
	size_t size;
	_Alignas(max_align_t) uint8_t bytes[];
};

void arena_deinit(struct arena *arena)
{
	while (arena->newest) {
		struct arena_block *block = arena->newest;
		arena->newest = block->older;
		free(block);
	}
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	size_t total;
	if (__builtin_mul_overflow(count, size, &total) || total > SIZE_MAX / 2)
		total = SIZE_MAX / 2; /* xalloc() reports this as out of memory */
	total = ALIGN_UP(total, _Alignof(max_align_t));
	struct arena_block *block = arena->newest;
	if (!block || block->size - block->used < total) {
		size_t usual = block ? MIN(block->size * 2, LARGEST_BLOCK_SIZE) : FIRST_BLOCK_SIZE;
		block = xalloc(1, sizeof(*block) + MAX(total, usual));
		block->size = MAX(total, usual);
		block->older = arena->newest;
		arena->newest = block;
	}
	block->used += total;
	return block->bytes + block->used - total;
}

void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
	void *copy = arena_alloc(arena, count, size);
	return count ? memcpy(copy, items, count * size) : copy;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
	length = strnlen(text, length);
	return memcpy(arena_alloc(arena, length + 1, 1), text, length);
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text) + 1, 1);
}

char *arena_format(struct arena *arena, const char *format, ...)
{
	scoped_free char *text = xformat_arguments(format);
	return arena_strdup(arena, text);
}
