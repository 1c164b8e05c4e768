/*
 * Mappings of files that another process may truncate. Touching a page past the new end raises SIGBUS, which
 * would kill Sonde. A handler replaces the whole mapping with zeroes instead, and marks it as broken.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct guarded {
	uint8_t *memory;
	size_t size;
	bool is_broken; /* set by the fault; read it with guarded_is_broken() */
	struct guarded *next;
};

/* Maps a file shared and writable. The first mapping installs the SIGBUS handler, and threads that touch the
 * memory must not block that signal. */
struct error *guarded_map(int descriptor, uint64_t offset, size_t size, struct guarded **mapped);
void guarded_unmap(struct guarded *guarded);

/* Maps a file read-only over pages that the caller has mapped. Returns NULL, with errno set, on failure. */
struct guarded *guarded_map_over(void *pages, int descriptor, uint64_t offset, size_t size);
/* Ends the guarding, and leaves the pages for the caller to unmap. */
void guarded_forget(struct guarded *guarded);

/* Puts back SIGBUS's inherited action in a child, since exec would make an ignored SIGBUS fatal again. */
void guarded_restore_signal(void);

static inline bool guarded_is_broken(const struct guarded *guarded)
{
	return __atomic_load_n(&guarded->is_broken, __ATOMIC_ACQUIRE);
}
