/* Sonde's side of runtime/users.c: which user's buffers a process gets, and the hits of those that have none.
 */
#pragma once

#include "process/state/state.h"

/* Sets the visit's `user` and `user_changes`. */
struct error *users_choose(struct update *update);
/* Whether the runtime has covered the buffers, and is done with that. */
bool users_lack_buffers(const struct update *update);
/* Tells the runtime that the buffers are now the right ones. */
struct error *users_confirm(struct update *update);

/* Gives the rule the place in the mailbox where its channel's hits are counted while they have no buffers. */
void users_add_rule(struct probing *probing, struct probe_rule *rule);
/* Passes those counts on to the channels, and visits the processes that they came from. */
void users_collect_losses(struct probing *probing);
