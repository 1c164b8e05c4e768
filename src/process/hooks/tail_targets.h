#pragma once

#include "process/hooks/hook_set.h"
#include "process/patching/code_store.h"

/* Fills in `update->tail_destinations`. Returns a hash of those that the patches depend on. */
uint64_t tail_targets_read_questions(struct update *update);
/* Tells the runtime that it need not ask those questions again. */
void tail_targets_confirm(const struct update *update);
/* Adds the table of answers to the store, and tells the user of the refusals. The address is 0 if none is
 * needed. */
struct error *tail_targets_store(const struct hook_set *hooks, struct code_store *store, uint64_t *address);
