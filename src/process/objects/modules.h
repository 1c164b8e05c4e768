/* The objects that a process has loaded, and where. */
#pragma once

#include "process/objects/object_cache.h"

struct module {
	struct object *object;
	ino_t inode;
	uint64_t bias;
	uint64_t start; /* run-time addresses */
	uint64_t end;
	bool is_loader;
	size_t rank;
};

/* What is mapped as code, but is no object that Sonde can read. */
struct unreadable {
	char *path;
	struct error *error;
};

struct modules {
	VEC(struct module) list;      /* in the loader's order; the first is the executable */
	VEC(struct object *) objects; /* the same */
	VEC(struct unreadable) unreadable;
};

/* Fails if the executable itself cannot be traced. */
struct error *modules_find(const struct target *target, struct object_cache *cache, struct modules *modules);
void modules_deinit(struct modules *modules);
/* ERROR_NOT_READY if a file has changed since it was opened, so that what was read of it is unsound. */
struct error *modules_check_unchanged(const struct modules *modules);
/* ERROR_NOT_READY unless the code at this file address is still mapped. */
struct error *module_check_loaded(const struct module *module, const struct target *target, uint64_t address);
/* The first module that was loaded from the object, or NULL. */
struct module *modules_with(const struct modules *modules, const struct object *object);
/* The module that holds a run-time address, or NULL. */
struct module *modules_at(const struct modules *modules, uint64_t address);
/* How many of the first modules can never be unloaded. */
size_t modules_count_permanent(const struct modules *modules);
/* Equal while the same objects are at the same addresses. */
uint64_t modules_hash(const struct modules *modules);
/* Whether the loader has finished relocating it. Returns `otherwise` if the object shows no sign. */
bool module_is_relocated(const struct module *module, const struct target *target, bool otherwise);
/* Reads the implementation that an IFUNC's resolver chose, if one of the object's own slots holds it. */
bool module_read_ifunc(const struct module *module, const struct target *target, uint64_t resolver,
		       uint64_t *chosen);
/* Turns that implementation's run-time address into a file address. Fails if it is in another object. */
struct error *module_own_choice(const struct module *module, uint64_t implementation, uint64_t *chosen);
/* The file address of the function through which a copy of libsonde in it asks for backtraces, or 0. */
uint64_t module_stack_question(const struct module *module);
/* Whether it is the C library or the loader. */
bool module_is_system_code(const struct modules *modules, const struct module *module);
