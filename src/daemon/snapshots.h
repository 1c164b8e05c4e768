/* Snapshots, and the one output that a session can have for them. */
#pragma once

#include "daemon/state.h"

/* The session must have no output yet. With a NULL name, the output is called snapshot-ID. */
void snapshot_set_output(struct daemon_session *session, const char *path, const char *name,
			 uint64_t max_size);
