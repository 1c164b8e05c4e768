/* What can be done in one update of a process. The update's target must be open. */
#pragma once

#include "process/state/state.h"

/* Brings the process's patches in line with the rules and with the objects that it has loaded. */
struct error *update_process(struct update *update);
/* The same, and once more if a library came or went before the loader was hooked. */
struct error *update_attach(struct update *update);
/* Only resolves the rules in the process, and notes the outcome in each rule's `is_found` and `verdict`. */
struct error *update_resolve(struct update *update);
/* Restores every patched byte, and takes the shared memory out. */
struct error *update_restore(struct update *update);
