/* The daemon's sessions by name. One stays in memory, though it may be gone, while anybody holds it. */
#pragma once

#include "daemon/state.h"

/* Not yet in the registry. The caller holds it. */
struct daemon_session *registry_new_session(struct daemon *daemon, const char *name);
struct error *registry_add(struct daemon_session *session);
void registry_remove(struct daemon_session *session);
/* The caller holds what these two give. */
struct error *registry_find(struct daemon *daemon, const char *name, struct daemon_session **found);
void registry_list(struct daemon *daemon, session_list *sessions);

void registry_release(struct daemon_session *session);
void registry_release_all(session_list *sessions);
DEFINE_SCOPED(struct daemon_session, registry_release)
#define scoped_session scoped(registry_release_at)

/* With either of its locks held: refuses a session that was destroyed meanwhile. */
struct error *registry_check_present(const struct daemon_session *session);
/* For the name of a session, channel or snapshot, which becomes part of a file's name. */
struct error *registry_check_name(const char *what, const char *name);
