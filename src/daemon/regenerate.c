#include "session/regenerate.h"

#include "daemon/call.h"

struct error *handle_regenerate_metadata(struct call *call)
{
	const struct daemon_session *session = call->session;
	if (session->live_timer)
		return refuse(UNSUPPORTED,
			      "session '%s' is live, and its viewers have read its metadata already",
			      session->name);
	if (!session->was_started)
		return refuse(WRONG_STATE, "session '%s' has no metadata until it has been started",
			      session->name);
	if (session->relay) {
		call_warn(call, "the relay's metadata is left as it is; 'sonde rotate' begins new files");
		return NULL;
	}
	vec_for_each(channel, &session->channels)
		TRY((*channel)->sink ? recorder_rewrite_metadata((*channel)->recorder) : NULL);
	return NULL;
}

struct error *handle_regenerate_statedump(struct call *call)
{
	if (!call->session->is_active)
		return refuse(WRONG_STATE, "session '%s' is not recording; use 'sonde start' first",
			      call->session->name);
	vec_for_each(channel, &call->session->channels)
		recorder_dump_state((*channel)->recorder);
	return NULL;
}
