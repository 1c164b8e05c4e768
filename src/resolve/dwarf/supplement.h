/*
 * dwz moves what several debug files share into one supplementary file. A debug file names it in GNU's
 * .gnu_debugaltlink or, after `dwz --dwarf-5`, in the standard .debug_sup.
 */
#pragma once

#include "resolve/dwarf/sections.h"

/* Whether the file names one. `identity` is its build ID or checksum in hexadecimal, or NULL; the caller
 * frees it. */
bool supplement_named_by(const struct elf_file *file, const struct debug_sections *sections,
			 const char **name, char **identity);
/* The checksum by which a standard supplementary file is known, in hexadecimal, or NULL. The caller frees it.
 */
char *supplement_identity(const struct elf_file *file);
/* Respells the standard references into the supplementary file as GNU's, which libdw follows. */
struct error *supplement_respell_references(struct debug_sections *sections, const char *path);
