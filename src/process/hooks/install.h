/* Builds the hooks, stubs and trampolines that a process should have, and puts them in its code store. */
#pragma once

#include "process/hooks/hook_set.h"
#include "process/patching/patch_switch.h"

/* Nothing leads to them yet: `set` is for divert(). Needs a foothold. */
struct error *install(const struct hook_set *hooks, struct code_store *store, struct patch_set *set);
