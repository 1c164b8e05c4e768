/* Puts the runtime and the shared memory into a process, and takes the shared memory out again. */
#pragma once

#include "process/state/state.h"

/* Makes sure that the process has the runtime, the control page and the buffers of the update's rules. */
struct error *injection_ensure(struct update *update);
/* The address of a file that injection_ensure() has mapped, or 0. */
uint64_t shared_range_address(const struct target *target, const struct shared_file *file);
/* Releases the buffers that no rule of the update writes to. `has_released`: other memory can go too. */
struct error *injection_release_unused(struct update *update, bool has_released);
/* Takes out all shared memory, once the patches are gone. The runtime stays, idle. */
struct error *injection_remove(struct target *target);
