/* Puts the runtime and the shared memory into a process, and takes the shared memory out again. */
#pragma once

#include "process/state/state.h"

/* Does nothing that is done already. */
struct error *injection_ensure(struct update *update);
/* The address of a file that injection_ensure() has mapped, or 0. */
uint64_t shared_range_address(const struct target *target, const struct shared_file *file);
/* Gives back the buffers that no rule of the visit writes to. */
struct error *injection_release_unused(struct update *update);
/* Once the patches are gone. The runtime stays, idle. */
struct error *injection_remove(struct target *target);
