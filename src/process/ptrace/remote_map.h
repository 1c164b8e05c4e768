/* Maps anonymous memory in a process. The memory is never locked, even after mlockall(MCL_FUTURE). */
#pragma once

#include "process/ptrace/remote_call.h"

/* Sets the target's `locks_future`. May hold a thread. */
struct error *remote_learn_locking(struct target *target);
/* A bare mmap(), whose own result is put in `result`. */
struct error *remote_try_map(struct target *target, uint64_t address, uint64_t size, int protection,
			     int flags, int64_t *result);
/* Maps at or preferably at `*address`, and gives the address there. A failure comes with its cure. */
struct error *remote_map(struct target *target, uint64_t *address, uint64_t size, int protection, int flags);
/* A good place for a large mapping: one that does not use up the room within reach of the libraries. */
uint64_t remote_distant_address(const struct target *target, uint64_t size);
