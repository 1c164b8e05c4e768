#pragma once

#include "process/hooks/hook_set.h"

/* The function with that entry. Its `refusal` takes in the sites that have been refused so far. */
struct watched *watched_at(struct hook_set *hooks, struct module_hooks *own, uint64_t entry);
/* The function that a jump is expected to lead to, or NULL. */
struct watched *watched_callee(struct hook_set *hooks, struct module_hooks *own,
			       const struct code_exit *exit);
/* Queues it for its hooks. `source` is NULL or is wanted already, so that the sources never form a circle. */
void watch(struct hook_set *hooks, struct watched *function, const struct watched *source);
/* Does so for the first `asked_count` functions that the runtime has asked about, and fills in
 * `hooks->asked`. */
void watch_asked_functions(struct hook_set *hooks);
