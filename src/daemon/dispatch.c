/* The table of handlers, and the requests that concern no session. */
#include <string.h>
#include <sys/eventfd.h>

#include "daemon/call.h"
#include "daemon/session_table.h"
#include "daemon/sessions.h"
#include "kernel/access_group.h"

#define AS_HANDLER(name, members) handle_##name,
static struct error *(*const handlers[REQUEST_COUNT])(struct call *call) = { PROTOCOL_REQUESTS(AS_HANDLER) };

const char *const domain_names[CTF_DOMAIN_COUNT] = { "user", "kernel" };

/* Checks access to the kernel too, so that a user who lacks it hears so at the first such request. */
static struct error *read_domain(struct call *call)
{
	const char *name = call_text(call, "domain");
	if (!name || !strcmp(name, domain_names[CTF_DOMAIN_USER]))
		return NULL;
	if (strcmp(name, domain_names[CTF_DOMAIN_KERNEL]) != 0)
		return refuse(INVALID, "a domain is user or kernel");
	call->domain = CTF_DOMAIN_KERNEL;
	return group_check(call_text(call, "group"));
}

struct error *call_dispatch(struct call *call)
{
	enum protocol_request which;
	scoped_error struct error *error = wire_check_request(call->request, &which);
	if (error)
		return error->kind == ERROR_UNSUPPORTED ? refuse(VERSION, "%s", error->message) : take(error);
	TRY(read_domain(call));
	/* A request that names a session changes it, except for `list`. */
	if (!call_has(call, "session") || which == REQUEST_list)
		return handlers[which](call);
	scoped_session struct daemon_session *session = NULL;
	TRY(session_table_find(call->daemon, call_text(call, "session"), &session));
	call->session = session;
	/* Checking a rule can take long, so that handler takes the lock itself, afterwards. */
	if (which == REQUEST_enable_event)
		return handlers[which](call);
	scoped_lock(&session->change_lock);
	TRY(daemon_session_check_present(session));
	return handlers[which](call);
}

struct error *handle_hello(struct call *call)
{
	put_number(call->result, "pid", getpid());
	put_text(call->result, "version", SONDE_VERSION);
	return NULL;
}

struct error *handle_shutdown(struct call *call)
{
	sessions_destroy_all(call->daemon, call);
	eventfd_write(call->daemon->must_end, 1);
	return NULL;
}

static void release_peer(void *call)
{
	call_answer(call, NULL);
}

static bool has_active_session(struct daemon *daemon)
{
	scoped(session_list_release) session_list sessions = { 0 };
	session_table_list(daemon, &sessions);
	vec_for_each(session, &sessions) {
		scoped_lock(&(*session)->list_lock);
		if ((*session)->is_active)
			return true;
	}
	return false;
}

struct error *handle_run(struct call *call)
{
	if (!call->peer)
		return refuse(UNSUPPORTED, "the daemon cannot see this process, which is outside its PID "
					   "namespace; set SONDE_RUNDIR to use a daemon of this one");
	if (!has_active_session(call->daemon))
		call_warn(call, "no session is active, so nothing is recorded until 'sonde start'");
	return engine_adopt(call->daemon->engine, call->peer, release_peer, call);
}
