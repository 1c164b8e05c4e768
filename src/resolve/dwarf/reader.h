/* Hands DWARF sections to libdw, wherever in memory they are. */
#pragma once

#include <elfutils/libdw.h>

#include "base/buffer.h"
#include "resolve/dwarf/sections.h"

/* A zeroed reader is closed. */
struct reader {
	Dwarf *dwarf;
	Elf *elf;
	struct buffer headers;
};

/* The bytes must outlive the reader. `path` is for the error. */
struct error *reader_open(struct reader *reader, const section_list *sections, const char *path);
void reader_close(struct reader *reader);
/* The bytes of a section such as "line"; none where it is absent. */
struct cursor reader_section(Dwarf *dwarf, const char *kind);
/* Writes a .dwo file that holds the sections. False, with errno set, if that fails. */
bool reader_write_dwo(int descriptor, const section_list *sections);
