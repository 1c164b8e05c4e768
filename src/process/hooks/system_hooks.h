/* The hooks that Sonde needs for itself, whatever the probes. Each hash changes when its hooks would. */
#pragma once

#include "process/hooks/hook_set.h"

/* Hooks the loader, and the system calls of any object that make threads, children and sandboxes, change the
 * user or drop pages. runtime/system_calls.c handles them. */
void system_hooks_add(struct hook_set *hooks);
uint64_t system_hooks_hash(const struct update *update);
/* Hooks every system call that can take memory away, as direct reads require: see runtime/memory_calls.c. */
void memory_hooks_add(struct hook_set *hooks);
uint64_t memory_hooks_hash(const struct update *update);
