/* LTTng's triggers: a condition, and the actions that follow whenever it is met. */
#pragma once

#include "daemon/state.h"

/* Call it with the session's `change_lock`. `archive` is where the chunk went, or NULL if it has yet to. */
void triggers_note_rotation(struct daemon_session *session, uint64_t id, const char *archive);
/* Waits for the action that is being carried out. Hold no lock. */
void triggers_destroy_all(struct daemon *daemon);
