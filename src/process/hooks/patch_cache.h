#pragma once

#include "process/hooks/hook_set.h"

/* Does what patch_choose() does, for the module's sites and patches. */
void patch_cache_choose(struct module_hooks *own);
