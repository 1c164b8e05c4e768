/* The first steps into a process: mapping the runtime, and learning what it must know. */
#pragma once

#include "process/state/state.h"

/* Comes before any thread is stopped, so that the call that it is in can be finished. */
void runtime_load_prepare(struct target *target, const struct modules *modules);
/* Gives the process a home with this Sonde's runtime, unless it has one. Leaves a thread held. */
struct error *runtime_load(struct target *target);
/* Sets the target's `locks_future`. May hold a thread. */
struct error *remote_learn_locking(struct target *target);
/* mmap() of anonymous memory, which is never locked. `result` is the kernel's. */
struct error *remote_try_map(struct target *target, uint64_t address, uint64_t size, int protection,
			     int flags, int64_t *result);
bool target_has_runtime(const struct target *target);
/* All the settings that can be learnt with no thread held. */
struct error *runtime_make_settings(struct update *update, uint64_t forbidden, struct settings *settings);

/* Anonymous memory, at or preferably at `*address`. */
struct error *remote_map(struct target *target, uint64_t *address, uint64_t size, int protection, int flags);
/* A good place for a large mapping: one that does not use up the room within reach of the libraries. */
uint64_t remote_distant_address(const struct target *target, uint64_t size);
