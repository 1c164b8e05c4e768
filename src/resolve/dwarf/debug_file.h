/* Finds the ELF file that holds an object's debug sections, and proves that it is from the same build. */
#pragma once

#include "resolve/dwarf/sections.h"
#include "resolve/elf/symbol_table.h"
#include "resolve/scope.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* Returns the object's own file if that has DWARF, else a separate one, which may hold only symbols, else
 * NULL. The object owns the result. The search runs once, or again if it was offline and now need not be. */
const struct elf_file *debug_file_of(struct object *object, const struct resolve_options *options);
/* The object's symbols together with those of a separate debug file, or else of its MiniDebugInfo. */
struct symbol_table *debug_file_symbols(struct object *object, const struct resolve_options *options);
/* Returns why a debug file that was found could not be used, or NULL. */
const char *debug_file_refusal(struct object *object, const struct resolve_options *options);
/* Finds the supplementary file in which dwz put what several debug files share. On failure, `found` is the
 * file that was refused, if any, which the caller must watch for changes and close. */
struct error *debug_file_find_shared(struct object *object, const struct resolve_options *options,
				     const char *name, const char *build_id, struct elf_file *found);
/* Whether the object has no DWARF on this machine, and debuginfod has not been asked yet. Downloads
 * nothing. */
bool debug_file_awaits_download(struct object *object, const struct resolve_options *options);
/* Whether a separate debug file that was found or refused has changed since; see elf_file_has_changed(). */
bool debug_file_has_changed(const struct object *object);
