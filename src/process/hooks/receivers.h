/* Sonde's side of runtime/receivers.h: from the plans of LTTng-UST's events to the table in the process. */
#pragma once

#include "process/hooks/hook_set.h"
#include "process/patching/code_store.h"
#include "runtime/receivers.h"

typedef VEC(struct receiver) receiver_list;

/* Why the process can have no receivers, or NULL. */
const char *receivers_refusal(struct hook_set *hooks);
/* Adds the hooks on the library that receivers need, if `hooks` has any receiver. */
void receivers_add_hooks(struct hook_set *hooks);

/* Puts the receivers' code in the store, and lists them. */
struct error *receivers_build(const struct hook_set *hooks, struct code_store *store, receiver_list *wanted);
/* Before the patches change, since no gate may be open without those hooks: shuts all other receivers. */
struct error *receivers_withdraw(struct target *target, const receiver_list *wanted);
/* After the patches have changed. The runtime registers a receiver when its provider's constructor runs. */
struct error *receivers_publish(struct update *update, const receiver_list *wanted);

/*
 * Has LTTng-UST's listener register the receivers whose constructors have run already, and take out those
 * that are no longer wanted. It waits for a bounded time, and notes a gap for what is then still missing.
 */
void receivers_settle_process(struct update *update);
/* Notes a gap if the runtime could not register some receiver that is wanted. */
void receivers_note_refused(struct update *update);
