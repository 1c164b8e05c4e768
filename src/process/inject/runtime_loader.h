/* The first steps into a process: mapping the runtime, and learning what it must know. */
#pragma once

#include "process/state/state.h"

/* Gives the process a home with this Sonde's runtime, unless it has one. Leaves a thread held. */
struct error *runtime_load(struct target *target);
/* All the settings that can be learnt with no thread held. */
struct error *runtime_make_settings(struct update *update, uint64_t forbidden, struct settings *settings);
