/* The ranges of a process's address space that shared memory goes into, and giving them back. */
#pragma once

#include "process/ptrace/target.h"

/* Finds or makes a range of that size with nothing in it. May hold a thread. */
struct error *shared_range_reserve(struct target *target, size_t size, struct shared_range **range);
/* Puts anonymous memory in the place of the file, since a thread may still be writing there. */
struct error *shared_range_release(struct target *target, struct shared_range *range);
/* Releases them all, and empties the runtime's tables. */
struct error *shared_ranges_release_all(struct target *target);
/*
 * Unmaps what was released, and with `with_tables` the runtime's annexes too, if a moment can be found at
 * which no thread is in the runtime. Stops all threads for that. Direct reads must have been withdrawn.
 */
void shared_ranges_unmap_released(struct target *target, bool with_tables);
