/* The life of a session: create, start, stop, destroy. */
#pragma once

#include "daemon/call.h"

/* Removes the triggers first. Afterwards neither can be created. */
void sessions_destroy_all(struct daemon *daemon, struct call *call_or_null);
