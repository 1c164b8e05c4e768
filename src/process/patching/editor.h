/* Reads a process's code by the page, and gathers changes, so that each page takes one write. */
#pragma once

#include "process/patching/code_store.h"
#include "process/ptrace/all_stop.h"

/* Start with `{ .target = target }`. */
struct editor {
	const struct target *target;
	struct all_stop *stopped; /* only editor_flush() needs the threads stopped */
	struct map pages;
};

void editor_deinit(struct editor *editor);
/* Reads with the changes made so far applied. False where the process has no such memory. */
bool editor_read(struct editor *editor, uint64_t address, void *to, size_t size);
/* Whether the pages that it has read in that range would read the same now. */
bool editor_is_current(const struct editor *editor, uint64_t start, uint64_t end);
bool editor_has(struct editor *editor, uint64_t address, const void *bytes, size_t size);
/* Changes at most PATCH_WRITE_LIMIT bytes within one page. Does nothing if that page is not mapped. */
void editor_write(struct editor *editor, uint64_t address, const void *bytes, size_t size);
/* If Sonde is killed meanwhile, the process has each change whole or not at all. */
struct error *editor_flush(struct editor *editor);

/* How many of the patch's writes, from its first on, the process has. */
size_t editor_count_made(struct editor *editor, const struct patch_record *record);
/* Changes the bytes back, except for a uprobe's breakpoint, which the kernel restores from the file. */
void editor_undo(struct editor *editor, const struct recorded_write *write);
/* Changes every patched byte back, so that reading shows the code as it would be without Sonde. */
void editor_undo_all(struct editor *editor, const struct code_store *store);
