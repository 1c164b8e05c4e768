/* Maps anonymous memory in a process. The memory is never locked, even after mlockall(MCL_FUTURE). */
#pragma once

#include "process/ptrace/remote_call.h"

/* Sets the target's `locks_future`. May hold a thread. */
struct error *remote_learn_locking(struct target *target);
/* mmap() of anonymous memory, which is never locked. `result` is the kernel's. */
struct error *remote_try_map(struct target *target, uint64_t address, uint64_t size, int protection,
			     int flags, int64_t *result);
/* Anonymous memory, at or preferably at `*address`. */
struct error *remote_map(struct target *target, uint64_t *address, uint64_t size, int protection, int flags);
/* A good place for a large mapping: one that does not use up the room within reach of the libraries. */
uint64_t remote_distant_address(const struct target *target, uint64_t size);
