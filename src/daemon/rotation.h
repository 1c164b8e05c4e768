/* When a session is rotated: by hand, by time or by size. */
#pragma once

#include "daemon/state.h"

/* Call this when the session has started or stopped, with its `change_lock`. */
void rotation_restart_timer(struct daemon_session *session);
