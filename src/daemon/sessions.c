#include "daemon/sessions.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/channels.h"
#include "daemon/chunks.h"
#include "daemon/listing.h"
#include "daemon/rotation.h"
#include "daemon/session_table.h"
#include "daemon/settings.h"
#include "daemon/snapshots.h"
#include "daemon/streaming.h"
#include "daemon/triggers.h"
#include "daemon/warnings.h"

#define AUTOMATIC_NAME "auto"

static struct error *check_creation(const struct call *call, const char *name)
{
	if (name)
		TRY(check_name("session", name));
	if (name && !strcmp(name, AUTOMATIC_NAME))
		return refuse(INVALID,
			      "the name '" AUTOMATIC_NAME "' is kept for sessions that are given none");
	if (call_has(call, "output") && call_flag(call, "no_output"))
		return refuse(INVALID, "--output and --no-output contradict each other; give one");
	if (call_has(call, "url") && (call_has(call, "output") || call_flag(call, "no_output")))
		return refuse(INVALID, "a relay's URL goes with neither --output nor --no-output");
	if (call_number(call, "live_timer") && (!call_has(call, "url") || call_flag(call, "snapshot")))
		return refuse(INVALID, "--live needs a relay's URL, and goes with none of --output, "
				       "--no-output and --snapshot");
	if (call_number(call, "live_timer") > UINT32_MAX)
		return refuse(INVALID, "--live can be %" PRIu32 " microseconds at most", UINT32_MAX);
	return NULL;
}

/* A flight recorder connects again for each snapshot. */
static struct error *connect_relay(struct daemon_session *session, const char *url)
{
	TRY(streaming_connect(session, url, &session->relay));
	if (session->is_snapshot)
		relay_close(take(session->relay));
	return NULL;
}

struct error *handle_create(struct call *call)
{
	const char *name = call_text(call, "name");
	const char *output;
	const char *traces;
	TRY(call_path(call, "output", &output));
	TRY(call_path(call, "traces", &traces));
	TRY(check_creation(call, name));
	scoped_free char *url = NULL;
	TRY(streaming_read_url(call, &url));
	output = url ? url : output;
	time_t now = time(NULL);
	scoped_free char *stamped = name_with_time(name ? name : AUTOMATIC_NAME, now);
	scoped_free char *path = output ? xstrdup(output) : xformat("%s/%s", traces, stamped);
	scoped_session struct daemon_session *session =
		daemon_session_create(call->daemon, name ? name : stamped);
	session->created = now;
	session->is_snapshot = call_flag(call, "snapshot");
	session->name_has_time = !name;
	session->live_timer = (uint32_t)call_number(call, "live_timer");
	TRY(ctf_version_parse(call_text(call, "trace_format") ?: "default", &session->trace_format));
	if (url)
		TRY(connect_relay(session, url));
	if (!call_flag(call, "no_output")) {
		if (session->is_snapshot)
			snapshot_set_output(session, path, NULL, 0);
		else
			session->output = take(path);
	}
	scoped_lock(&session->change_lock);
	TRY(session_table_add(session));
	listing_describe(session, call->result);
	return NULL;
}

static struct error *set_active(struct daemon_session *session, bool is_active)
{
	PUBLISH(session, session->is_active = is_active);
	rotation_restart_timer(session);
	return settings_send_all(session);
}

struct error *handle_start(struct call *call)
{
	struct daemon_session *session = call->session;
	if (session->is_active)
		return refuse(ALREADY_STARTED, "session '%s' is recording already", session->name);
	if (!session->channels.count)
		return refuse(NO_CHANNEL, "session '%s' has no channel; use 'sonde enable-event' first",
			      session->name);
	TRY(chunk_open(session, call));
	chunk_resume(session);
	struct error *error = set_active(session, true);
	if (error)
		error_drop(set_active(session, false));
	session->was_started |= !error;
	session->rotation.is_cleared = false;
	engine_apply(call->daemon->engine);
	if (error)
		chunk_pause(session, call);
	warn_of_problems(session, call);
	return error;
}

static void stop(struct daemon_session *session, struct call *call)
{
	vec_for_each(channel, &session->channels)
		engine_silence((*channel)->recorder);
	error_report(set_active(session, false));
	warn_of_reach(session, call);
	engine_apply(session->daemon->engine);
	chunk_pause(session, call);
}

struct error *handle_stop(struct call *call)
{
	if (!call->session->is_active)
		return refuse(ALREADY_STOPPED, "session '%s' is not recording", call->session->name);
	stop(call->session, call);
	if (call->session->relay)
		streaming_flush(call->session, call);
	warn_of_losses(call->session, call);
	listing_describe(call->session, call->result);
	return NULL;
}

static void destroy(struct daemon_session *session, struct call *call, struct json_object *result)
{
	bool was_active = session->is_active;
	if (was_active)
		stop(session, call);
	if (session->has_chunk && session->rotation.next_id > session->rotation.cleared) {
		scoped_free char *archive = NULL;
		scoped_error struct error *error = chunk_archive(session, call, &archive);
		if (error)
			call_warn(call, "the last chunk was not archived: %s", error->message);
		else if (result)
			put_text(result, "archive", archive);
	}
	chunk_close(session, call);
	if (session->relay)
		streaming_finish(session, call);
	if (was_active || session->relay)
		warn_of_losses(session, call);
	if (result)
		listing_describe(session, result);
	PUBLISH(session, session->is_gone = true);
	pthread_cond_broadcast(&session->rotation.changed);
	vec_for_each(channel, &session->channels)
		channels_destroy(*channel);
	session_table_remove(session);
}

struct error *handle_destroy(struct call *call)
{
	destroy(call->session, call, call->result);
	return NULL;
}

void sessions_destroy_all(struct daemon *daemon, struct call *call)
{
	daemon->is_closing = true;
	triggers_destroy_all(daemon);
	scoped(session_list_release) session_list sessions = { 0 };
	session_table_list(daemon, &sessions);
	vec_for_each(session, &sessions) {
		scoped_lock(&(*session)->change_lock);
		if (!(*session)->is_gone)
			destroy(*session, call, NULL);
	}
}
