/* Makes the unwinding tables of Sonde's code known to a process's own unwinders. */
#pragma once

#include "process/objects/modules.h"
#include "process/patching/patch_switch.h"

/* The name of each enum lookup_function. */
extern const char *const lookup_function_names[];

/* Lists what has yet to change for the program's lookups to reach the runtime. Needs a home. */
void unwinders_plan(const struct target *target, const struct modules *modules, redirection_list *list);
