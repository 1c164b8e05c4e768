/* Chooses the patches that are written at their sites. */
#pragma once

#include "arch/patch.h"

/* As patch_choose(), but with no detours. */
void planner_run(struct code *code, struct patch_site *sites, size_t site_count, patch_list *patches);
