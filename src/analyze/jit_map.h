/*
 * The names of code that a JIT compiler has made, from the file that it writes for perf: /tmp/perf-PID.map,
 * with a line "START SIZE NAME" for each function, in hexadecimal.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/vec.h"

struct jit_function {
	uint64_t start;
	uint64_t end;
	uint64_t reach; /* the highest end of this function and of all that start before it */
	const char *name;
};

/* A zeroed one is empty. */
struct jit_map {
	struct arena arena;
	VEC(struct jit_function) functions; /* by their starts */
	off_t size_read;
};

void jit_map_deinit(struct jit_map *map);
/* Adds each whole line that is well formed. Returns how many bytes the whole lines take. */
size_t jit_map_parse(struct jit_map *map, const char *text, size_t size);
/* Adds what the file of a process on this machine has gained since the last call. */
void jit_map_update(struct jit_map *map, int64_t pid);
/*
 * Returns the name of the code at an address, which the caller frees, or NULL. The file does not say when
 * memory was reused, so code that has had several names gets them all, with " or " between them.
 */
char *jit_map_name_at(const struct jit_map *map, uint64_t address);
