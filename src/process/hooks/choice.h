/* Works out which hooks a process should have, and the patches that will serve them. Changes nothing. */
#pragma once

#include "process/hooks/hook_set.h"
#include "process/patching/editor.h"

/* `pristine` shows the code without patches. Sets the refusal of each placement that is left out. */
struct error *hook_set_build(struct update *update, struct editor *pristine, placement_list *placements,
			     struct hook_set *hooks);
void hook_set_deinit(struct hook_set *hooks);
