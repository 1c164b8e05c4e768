/* Decides which user's buffers a process gets, as it changes its user. runtime/users.c is the other side. */
#pragma once

#include "process/state/state.h"

void users_read_changes(struct update *update);
/* Sets the update's `user` and `user_changes`. */
struct error *users_choose(struct update *update);
/* Whether the runtime has given up the buffers, by covering them with anonymous memory. */
bool users_lack_buffers(const struct update *update);
/* Tells the runtime that the buffers are now the right ones. */
struct error *users_confirm(struct update *update);
