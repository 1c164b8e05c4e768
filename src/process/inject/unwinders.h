/* Makes the unwinding tables of Sonde's code known to a process's own unwinders. */
#pragma once

#include "process/objects/modules.h"
#include "process/patching/patch_switch.h"

/* The name of each enum lookup_function. */
extern const char *const lookup_function_names[];

/* Lists the words that must change for the program's lookups to reach the runtime, which must be loaded. */
void unwinders_plan(const struct target *target, const struct modules *modules, redirection_list *list);
