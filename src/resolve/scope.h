/* What a probe is resolved against. */
#pragma once

#include "model/program.h"
#include "resolve/elf/object.h"

#define DEFAULT_STRING_SIZE 1024

struct resolve_options {
	const char *const *debug_folders; /* --debug-dir */
	size_t debug_folder_count;
	size_t string_size;  /* the most bytes of one string that are recorded */
	bool stays_offline;  /* debuginfod is not asked */
	const char *vmlinux; /* a file that stands in for the running kernel, or NULL */
};

struct resolve_scope {
	const struct resolve_options *options;
	/* In the loader's order: the executable, then its libraries. */
	struct object *const *objects;
	size_t object_count;
	/*
	 * The implementation, in the same object, that the IFUNC's resolver picks. NULL where there is no
	 * process to ask. It fails with ERROR_NOT_READY before the object is relocated; resolving then fails
	 * likewise, and is tried again later.
	 */
	struct error *(*choose_ifunc)(void *context, struct object *object, uint64_t resolver,
				      uint64_t *chosen);
	void *context;
	/* If not NULL, it is shown the ops that write a value at a site, and refuses those that the back end
	 * lacks. */
	struct error *(*vet)(const void *context, struct object *const *objects, uint64_t site,
			     struct program program);
	const void *vet_context;
};
