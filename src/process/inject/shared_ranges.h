/*
 * The address ranges at which a process maps Sonde's shared memory. Generated code has their addresses built
 * in, and a thread may be about to write there at any time. So a range is released by covering it with
 * anonymous memory, and is unmapped only when no thread can be on its way there.
 */
#pragma once

#include "process/ptrace/target.h"

/* Finds or makes a range of that size with nothing in it. May hold a thread. */
struct error *shared_range_reserve(struct target *target, size_t size, struct shared_range **range);
/* Puts anonymous memory in the place of the file, since a thread may still be writing there. */
struct error *shared_range_release(struct target *target, struct shared_range *range);
/* Releases all ranges, and empties the runtime's tables. */
struct error *shared_ranges_release_all(struct target *target);
/* Unmaps what was released, and with `with_tables` the runtime's lazy mappings too. It stops all threads, and
 * gives up if one stays in the runtime. Direct reads must have been disabled. */
void shared_ranges_unmap_released(struct target *target, bool with_tables);
