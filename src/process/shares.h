/* The ranges of a process's address space that shared memory goes into, and giving them back. */
#pragma once

#include "process/target.h"

/* Finds or makes a range of that size with nothing in it. May hold a thread. */
struct error *shares_reserve(struct target *target, size_t size, struct ledger_share **share);
/* Puts anonymous memory in the place of the file, since a thread may still be writing there. */
struct error *shares_release(struct target *target, struct ledger_share *share);
/* Releases them all, and empties the runtime's tables. */
struct error *shares_release_all(struct target *target);
/*
 * Unmaps what was released, and with `with_tables` the runtime's annexes too, if a moment can be found at
 * which no thread is in the runtime. Stops all threads for that. Direct reads must have been withdrawn.
 */
void shares_unmap_released(struct target *target, bool with_tables);
