/* The DWARF sections of a file, inflated, and under one name however the file spells it. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vec.h"
#include "resolve/elf/file.h"

struct named_bytes {
	const char *name; /* ".debug_line", also for ".zdebug_line" and ".debug_line.dwo" */
	struct cursor bytes;
};

typedef VEC(struct named_bytes) section_list;

/* A zeroed one is empty. */
struct debug_sections {
	section_list list; /* in the file's order; a name can occur several times */
	struct arena arena;
	void *inflated;
	size_t inflated_size;
};

/* The file must outlive the result, which points into it. */
struct error *debug_sections_read(const struct elf_file *file, struct debug_sections *sections);
void debug_sections_deinit(struct debug_sections *sections);
/* The first section of that name; no bytes where there is none. */
struct cursor section_list_find(const section_list *list, const char *name);

/* A file's section of a kind such as "line", under its usual name or the older one for compressed content; or
 * NULL. */
Elf_Scn *debug_section(Elf *elf, const char *kind);
