/* Lists the patched pages for the runtime (runtime/patched_text.h), and notices patches that have gone. */
#pragma once

#include "process/patching/patch_switch.h"
#include "process/state/state.h"

/* Stores the list for the set, and gives its address; 0 for an empty one. */
struct error *patched_text_store(struct update *update, struct code_store *store, const struct patch_set *set,
				 uint64_t *address);
/* Whether the latest patches are still there. A program can lose them in ways that no hook prevents, as by
 * mapping its code anew. Such a loss is noted as a gap. */
bool patched_text_is_intact(struct update *update);
