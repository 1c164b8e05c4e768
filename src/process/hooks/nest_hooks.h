/* The hooks that `--within` and `--depth` need besides those of their probes: see runtime/nests.h. */
#pragma once

#include "process/hooks/hook_set.h"

/* Hooks the ways of unwinding, plain forks, and libsonde's question. It does nothing unless a rule has a
 * nest. */
void nest_hooks_add(struct hook_set *hooks);
/* Changes when those hooks would. */
uint64_t nest_hooks_hash(const struct update *update);
