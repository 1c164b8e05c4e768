/* Takes the raw records of one CPU out of an instance, in order. */
#pragma once

#include "base/cursor.h"
#include "kernel/format.h"

struct kernel_pages {
	int descriptor;
	int statistics;
	uint8_t *page;
	struct cursor rest;	  /* of the page, after the record */
	VEC(struct cursor) later; /* the pages after it, if they were read to look ahead; each is allocated */

	struct kernel_record record; /* the next; it has no bytes where none has been found */
	uint64_t time;
	bool begins_page; /* it is the first of its page, so records may be missing before it */
	bool follows_gap; /* records are missing before it, since older ones were overwritten */
};

/* A position after the current record. Begin with the pages' `rest`, and the other members zeroed. */
struct kernel_lookahead {
	struct cursor rest;
	struct kernel_record record;
	size_t page_count; /* how many pages further it is */
	bool is_blocked;   /* by overwritten records, or by the limit on looking ahead */
};

/* Leaves the descriptors to the caller. */
void kernel_pages_init(struct kernel_pages *pages);
/* The pages must be closed even after an error. */
struct error *kernel_pages_open(struct kernel_instance *instance, uint32_t cpu, struct kernel_pages *pages);
void kernel_pages_close(struct kernel_pages *pages);
/* Advances to the next record, or looks again if there was none. */
void kernel_pages_next(struct kernel_pages *pages);
/* Moves `ahead` to its next record. Returns false if there is none yet, or it is blocked. */
bool kernel_pages_look_ahead(struct kernel_pages *pages, struct kernel_lookahead *ahead);
/* How many records the kernel has dropped or overwritten so far. */
uint64_t kernel_pages_lost(const struct kernel_pages *pages);
