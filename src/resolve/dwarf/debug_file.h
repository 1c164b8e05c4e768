/* Finds the ELF file that holds an object's debug sections, and proves that it is from the same build. */
#pragma once

#include "resolve/dwarf/sections.h"
#include "resolve/elf/symbol_table.h"
#include "resolve/scope.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/*
 * The object's own file if that has DWARF, else a separate one, else NULL. A separate one may hold only
 * symbols. The object owns the result; the search is made once, and once more if it stayed offline and now
 * need not.
 */
const struct elf_file *debug_file_of(struct object *object, const struct resolve_options *options);
/* The object's symbols together with those of a separate debug file, or else of its MiniDebugInfo. */
struct symbol_table *debug_file_symbols(struct object *object, const struct resolve_options *options);
/* Why a file that the search came upon was refused, or NULL. */
const char *debug_file_refusal(struct object *object, const struct resolve_options *options);
/* Finds the file that dwz made of what several debug files share, as the debug file names it. If that fails,
 * `found` is the file that was refused, if any, for the caller to watch and close. */
struct error *debug_file_find_shared(struct object *object, const struct resolve_options *options,
				     const char *name, const char *build_id, struct elf_file *found);
/* Whether the object lacks DWARF here, and debuginfod has yet to be asked for it. Asks nobody. */
bool debug_file_awaits_download(struct object *object, const struct resolve_options *options);
/* As elf_file_has_changed(), of the separate files that were found or refused. */
bool debug_file_has_changed(const struct object *object);
