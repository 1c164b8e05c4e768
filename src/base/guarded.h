/* A mapping of a file that its owner may truncate: from the first fault on, it reads as zeroes. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct guarded {
	uint8_t *memory;
	size_t size;
	bool is_broken; /* set by the fault; read it with guarded_is_broken() */
	struct guarded *next;
};

/* Shared and writable. The first mapping takes SIGBUS over. Threads that touch the memory must not block that
 * signal. */
struct error *guarded_map(int descriptor, uint64_t offset, size_t size, struct guarded **mapped);
void guarded_unmap(struct guarded *guarded);

/* Read-only, in place of pages that the caller has mapped. NULL, with errno set, if that fails. */
struct guarded *guarded_map_over(void *pages, int descriptor, uint64_t offset, size_t size);
/* Ends the guarding, and leaves the pages for the caller to unmap. */
void guarded_forget(struct guarded *guarded);

/* For a child that is about to exec, which would turn a SIGBUS that Sonde inherited as ignored into a fatal
 * one. */
void guarded_restore_signal(void);

static inline bool guarded_is_broken(const struct guarded *guarded)
{
	return __atomic_load_n(&guarded->is_broken, __ATOMIC_ACQUIRE);
}
