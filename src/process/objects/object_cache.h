/* The objects behind processes' mappings, each opened once, however many processes load it. */
#pragma once

#include "process/ptrace/target.h"
#include "resolve/elf/object.h"

struct cached_object;

struct object_cache {
	VEC(struct cached_object *) entries;
	pid_t latest_user;
	uint64_t next_sweep;
};

void object_cache_deinit(struct object_cache *cache);
/* Finds the very file that is mapped, even if it is replaced, deleted or in another mount namespace. */
struct error *object_cache_mapped(struct object_cache *cache, const struct target *target,
				  const struct mapping *mapping, struct object **object);
struct error *object_cache_path(struct object_cache *cache, const char *path, struct object **object);

/* Closes the objects that no process has loaded any more, and the least recently needed of the rest if there
 * are too many. `forget` is told of each first. Objects stay valid until this or object_cache_deinit(). */
void object_cache_trim(struct object_cache *cache, void (*forget)(void *context, const struct object *object),
		       void *context);
