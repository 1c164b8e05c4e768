/* Builds the hooks, stubs and trampolines that a process should have, and puts them in its code store. */
#pragma once

#include "process/hooks/hook_set.h"
#include "process/patching/patch_switch.h"

/* Needs injection_ensure(). No jump leads to the new code until `set` is given to patches_switch(). */
struct error *install(const struct hook_set *hooks, struct code_store *store, struct patch_set *set);
/* Stores the hook and the stub of a probe's site that no patch leads to. install() then writes them too. */
struct error *install_lone_stub(struct update *update, struct code_store *store, struct hook_spec *spec,
				uint64_t *address);
