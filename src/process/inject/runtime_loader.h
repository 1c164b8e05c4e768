/* Copies the runtime into a process, and works out the settings that it needs. */
#pragma once

#include "process/state/state.h"

/* Loads this Sonde's runtime, unless the process has it already. Leaves a thread held. */
struct error *runtime_load(struct target *target);
/* Fills in all the settings that can be learnt with no thread held. */
struct error *runtime_make_settings(struct update *update, uint64_t forbidden, struct settings *settings);
