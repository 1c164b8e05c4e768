/* An ELF file in memory, which somebody may truncate or rewrite in place at any moment. */
#pragma once

#include <libelf.h>
#include <sys/stat.h>

#include "base/error.h"

/* A zeroed one is closed. */
struct elf_file {
	Elf *elf;
	char *path;
	int descriptor;
	struct stat status; /* as it was opened */
	uint8_t *image;
	struct guarded *mapped[2]; /* the parts before and after the section headers; NULL where empty */
};

/* Maps a regular file, and takes its descriptor. The content is not checked, and may not be ELF at all. */
struct error *elf_file_map(int descriptor_taken, const char *path, struct elf_file *file);
/* Returns false, with no message, if the path does not lead to a regular file that can be read. */
bool elf_file_open(const char *path, struct elf_file *file);
void elf_file_close(struct elf_file *file);

/*
 * Reading a file that changes is safe, but gives any mixture of its old bytes, its new ones and zeroes. So
 * what has been read may be acted on only if this is false afterwards. It is false for a closed file.
 */
bool elf_file_has_changed(const struct elf_file *file);
/* Whether a later stat() shows the same file with the same content. Deleting a file does not change it. */
bool file_is_unchanged(const struct stat *before, const struct stat *now);
