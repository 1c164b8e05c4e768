/* Finds the files of the objects that a trace notes, by their build IDs, and reads names and lines in them.
 */
#pragma once

#include "base/map.h"
#include "ctf/loads.h"
#include "resolve/dwarf/inlining.h"

/* A zeroed one is ready. */
struct object_files {
	struct map opened; /* by build ID and path */
};

/* --debug-dir, for all that this process reads. The folders must outlast the reading. */
void object_files_search_also(const char *const *folders, size_t count);
void object_files_deinit(struct object_files *files);

/*
 * Finds the function or variable at an address of the object's file, in the trace or else in the file.
 * Returns its symbol, which the caller frees, and gives where it starts; or returns NULL.
 */
char *object_files_symbol_at(struct object_files *files, const struct ctf_object *noted, uint64_t address,
			     uint64_t *start);
/* As debug_info_inlining_at(). */
void object_files_inlining_at(struct object_files *files, const struct ctf_object *noted, uint64_t address,
			      struct arena *arena, inlined_list *places);
