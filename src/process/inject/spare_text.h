/*
 * Spare bytes in the program's own code, which hold the runtime's portable code until the process has the
 * runtime itself: that code is needed to map the runtime, and to finish the calls that a stop cuts short.
 */
#pragma once

#include "process/objects/modules.h"

/* Chooses the place, and writes nothing. It becomes the target's `bootstrap_code`, unless that is set. */
void spare_text_choose(struct target *target, const struct modules *modules);
/*
 * Restores the bytes. Threads that may be there are moved to the runtime, which takes a stop of all; with no
 * runtime, the code stays for them.
 */
struct error *spare_text_clear(struct target *target);
