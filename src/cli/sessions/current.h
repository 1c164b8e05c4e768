/* What the command line remembers in $SONDE_HOME/.sonde: the current session, and where the last one wrote.
 */
#pragma once

#include <sonde/ctl.h>

#include "ctf/find.h"

/* $SONDE_HOME/.sonde/FILE. The caller frees it. */
char *current_state_path(const char *file);

/* NULL if there is none. The caller frees it. */
char *current_session(void);
struct error *current_session_set(const char *name);
/* Unsets the current session if it is this one, and remembers its folder for find_session_traces(). */
struct error *current_session_destroyed(const struct sonde_ctl_session *session);

/*
 * Adds the traces of a TRACE argument: a path, a session that the daemon has, or one that it had. NULL is the
 * current session, else the newest trace.
 */
struct error *find_session_traces(const char *name, struct ctf_folders *folders);
