/* Takes the raw records of one CPU out of an instance, in order. */
#pragma once

#include "base/cursor.h"
#include "kernel/format.h"

struct kernel_pages {
	int descriptor;
	int statistics;
	uint8_t *page;
	struct cursor rest; /* of the page, after the record */

	struct kernel_record record; /* the next; it has no bytes where none has been found */
	uint64_t time;
	bool begins_page; /* it is the first of its page, so records may be missing before it */
	bool follows_gap; /* records are missing before it, since older ones were overwritten */
};

/* Leaves the descriptors to the caller. */
void kernel_pages_init(struct kernel_pages *pages);
/* The pages must be closed even after an error. */
struct error *kernel_pages_open(struct kernel_instance *instance, uint32_t cpu, struct kernel_pages *pages);
void kernel_pages_close(struct kernel_pages *pages);
/* Advances to the next record, or looks again if there was none. */
void kernel_pages_next(struct kernel_pages *pages);
/* How many records the kernel has dropped or overwritten so far. */
uint64_t kernel_pages_lost(const struct kernel_pages *pages);
