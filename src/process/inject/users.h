/* Sonde's side of runtime/users.c: which user's buffers a process gets, and the hits of those that have none.
 */
#pragma once

#include "process/state/state.h"

void users_read_changes(struct update *update);
/* Sets the visit's `user` and `user_changes`. */
struct error *users_choose(struct update *update);
/* Whether the runtime has covered the buffers, and is done with that. */
bool users_lack_buffers(const struct update *update);
/* Tells the runtime that the buffers are now the right ones. */
struct error *users_confirm(struct update *update);
