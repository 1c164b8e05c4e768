/* The daemon's sessions by name. They are counted references, so a destroyed one can still be in use. */
#pragma once

#include "daemon/state.h"

/* The caller gets the first reference. The session is not yet in the table. */
struct daemon_session *daemon_session_create(struct daemon *daemon, const char *name);
struct error *session_table_add(struct daemon_session *session);
void session_table_remove(struct daemon_session *session);
/* These two give the caller a reference to each session. */
struct error *session_table_find(struct daemon *daemon, const char *name, struct daemon_session **found);
void session_table_list(struct daemon *daemon, session_list *sessions);

void daemon_session_release(struct daemon_session *session);
void session_list_release(session_list *sessions);
DEFINE_SCOPED(struct daemon_session, daemon_session_release)
#define scoped_session scoped(daemon_session_release_at)

/* With either of its locks held: refuses a session that was destroyed meanwhile. */
struct error *daemon_session_check_present(const struct daemon_session *session);
/* For the name of a session, channel or snapshot, which becomes part of a file's name. */
struct error *check_name(const char *what, const char *name);
