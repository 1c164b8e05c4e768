#include "daemon/session_table.h"

#include <string.h>

#include "base/nearest.h"
#include "daemon/call.h"
#include "session/relay/relay.h"

#define SESSION_LIMIT 1024

struct daemon_session *daemon_session_create(struct daemon *daemon, const char *name)
{
	struct daemon_session *session = xalloc(1, sizeof(*session));
	*session = (struct daemon_session){
		.daemon = daemon,
		.references = 1,
		.change_lock = PTHREAD_MUTEX_INITIALIZER,
		.list_lock = PTHREAD_MUTEX_INITIALIZER,
		.name = xstrdup(name),
		.rotation.changed = PTHREAD_COND_INITIALIZER,
	};
	return session;
}

struct error *session_table_add(struct daemon_session *session)
{
	struct daemon *daemon = session->daemon;
	scoped_lock(&daemon->lock);
	if (daemon->is_closing)
		return refuse(WRONG_STATE, "the daemon is ending; try again");
	vec_for_each(other, &daemon->sessions) {
		if (!strcmp((*other)->name, session->name))
			return refuse(EXISTS, "a session named '%s' exists already", session->name);
	}
	if (daemon->sessions.count == SESSION_LIMIT)
		return refuse(INVALID, "there are %d sessions, which is the limit; destroy one",
			      SESSION_LIMIT);
	session->references++;
	vec_push(&daemon->sessions, session);
	return NULL;
}

void session_table_remove(struct daemon_session *session)
{
	scoped_lock(&session->daemon->lock);
	vec_remove_if(other, &session->daemon->sessions, *other == session);
	session->references--;
}

struct error *session_table_find(struct daemon *daemon, const char *name, struct daemon_session **found)
{
	TRY(strlen(name) > NAME_LIMIT ? refuse(NO_SESSION, "no session has so long a name") : NULL);
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	scoped_lock(&daemon->lock);
	vec_for_each(session, &daemon->sessions) {
		if (!strcmp((*session)->name, name)) {
			(*session)->references++;
			*found = *session;
			return NULL;
		}
	}
	vec_for_each(session, &daemon->sessions)
		nearest_offer(&nearest, (*session)->name);
	return nearest_hint(&nearest, refuse(NO_SESSION, "no session named '%s'", name));
}

void session_table_list(struct daemon *daemon, session_list *sessions)
{
	scoped_lock(&daemon->lock);
	vec_for_each(session, &daemon->sessions) {
		(*session)->references++;
		vec_push(sessions, *session);
	}
}

void daemon_session_release(struct daemon_session *session)
{
	if (--session->references)
		return;
	for (size_t domain = 0; domain < CTF_DOMAIN_COUNT; domain++) {
		for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
			id_list_deinit(&session->tracked[domain][i]);
	}
	vec_deinit(&session->channels);
	free(session->snapshot_output.name);
	free(session->snapshot_output.path);
	relay_close_at(&session->relay);
	free(session->output);
	free(session->name);
	free(session);
}

void session_list_release(session_list *sessions)
{
	vec_for_each(session, sessions)
		daemon_session_release(*session);
	vec_deinit(sessions);
}

struct error *daemon_session_check_present(const struct daemon_session *session)
{
	return session->is_gone ? refuse(NO_SESSION, "session '%s' has been destroyed", session->name) : NULL;
}

struct error *check_name(const char *what, const char *name)
{
	if (!*name || strlen(name) > NAME_LIMIT)
		return refuse(INVALID, "a %s's name must be from 1 to %d bytes long", what, NAME_LIMIT);
	if (strchr(name, '/'))
		return refuse(INVALID, "a %s's name may not hold '/', as '%s' does", what, name);
	return NULL;
}
