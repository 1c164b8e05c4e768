/* Sections and notes of any ELF file: a program, a library or a debug file. */
#pragma once

#include <gelf.h>

#include "base/cursor.h"

struct elf_section {
	Elf_Scn *handle;
	GElf_Shdr header;
	const char *name; /* "" if it cannot be read */
};

/* Moves on to the next section whose header can be read, or from a zeroed one to the first. */
bool section_next(Elf *elf, struct elf_section *section);
#define elf_for_each_section(section, elf) \
	for (struct elf_section section = { 0 }; section_next(elf, &(section));)

/* The first section of that name which has content in the file, or NULL. */
Elf_Scn *section_named(Elf *elf, const char *name);
/* Its bytes as they are in the file; none for NULL. */
struct cursor section_bytes(Elf_Scn *section);
/* Finds the first program header of a type such as PT_TLS. */
bool program_header_find(Elf *elf, uint32_t type, GElf_Phdr *header);
/* Moves past the next note of that owner and type, and gives its content. False if there is none. */
bool note_next(struct cursor *notes, size_t alignment, const char *owner, uint32_t type,
	       struct cursor *content);
/* Finds the content of a note, through the sections or else the segments. */
bool note_find(Elf *elf, const char *owner, uint32_t type, struct cursor *content);
/* The build ID in hexadecimal, or NULL. The caller frees it. */
char *build_id_of(Elf *elf);
/* The caller frees it. */
char *hexadecimal_of(struct cursor bytes);
/* The NUL-terminated string at an offset into a string table, or NULL. */
const char *string_at(struct cursor table, uint64_t offset);
