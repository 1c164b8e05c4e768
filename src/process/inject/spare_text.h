/*
 * To map the runtime, a thread must run some code of Sonde's, and so must a thread that finishes a system
 * call after a stop. Until the runtime is there, that bootstrap code (runtime/image.h) lies in spare bytes of
 * the program's own text: at the end of a code segment's last page, or of the vDSO.
 */
#pragma once

#include "process/objects/modules.h"

/* Chooses the place, and writes nothing. It becomes the target's `bootstrap_code`, unless that is set. */
void spare_text_choose(struct target *target, const struct modules *modules);
/* Restores the bytes. If threads may be in them, all are stopped and those are moved to the runtime's copy.
 * If there is no runtime, the code stays for them. */
struct error *spare_text_clear(struct target *target);
