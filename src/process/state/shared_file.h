/* Memory that Sonde shares with traced processes. It is a memfd, so nothing is left to clean up. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* One range of memory from two files, since a seal against writing holds for a whole file. */
struct shared_file {
	int descriptor; /* of all but the read-only part */
	ino_t inode;
	size_t size;
	void *memory;
	int read_only_descriptor;
	size_t read_only_size;
	size_t rseq_size; /* unless 0, the size of the part that threads with rseq use */
};

/*
 * Only Sonde's own mapping can ever write the first `read_only_size` bytes, which are whole pages. The size
 * is sealed too: no process can make another's mapping fault by truncating it.
 */
struct error *shared_file_create(const char *name, size_t size, size_t read_only_size,
				 struct shared_file *file);
/* Frees the writable pages, even where some process still maps them. Accepts a zeroed struct. */
void shared_file_deinit(struct shared_file *file);
