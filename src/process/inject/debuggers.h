/* Makes the unwinding tables of Sonde's code known to any debugger that attaches later, or reads a core. */
#pragma once

#include "process/ptrace/target.h"

/* Needs the runtime and a held thread. Does nothing if the vDSO has no room or cannot be written. */
void debuggers_announce(struct target *target);
