/* Sessions and snapshots whose output is an lttng-relayd. The call, which takes warnings, may be NULL. */
#pragma once

#include "daemon/call.h"
#include "session/relay/relay.h"

/* The request's URL in its full form, or NULL if it has none. The caller frees it. */
struct error *streaming_read_url(const struct call *call, char **url);
/* Connects in the session's name. */
struct error *streaming_connect(const struct daemon_session *session, const char *url, struct relay **relay);
/* With a folder, it is the trace of a snapshot. */
struct ctf_sink *streaming_add_trace(struct relay *relay, const struct daemon_channel *channel,
				     const char *snapshot_folder);
/* Waits for the relay to have all that the sinks were given, and warns if it has not. */
void streaming_flush(const struct daemon_session *session, struct call *call);
void streaming_finish(const struct daemon_session *session, struct call *call);
/* Returns zeroes for a session with no relay. */
struct relay_counts streaming_counts(const struct daemon_session *session,
				     const struct daemon_channel *channel);
void streaming_warn_of_losses(const struct daemon_session *session, const struct daemon_channel *channel,
			      struct call *call);
/* The URL of relay_path(), or of a folder below that. The caller frees it. */
char *streaming_location(struct relay *relay, const char *url, const char *below);
/* Sends a snapshot to the relay at `url`, and gives the URL of its folder there. `shares` has each
 * channel's most bytes, or 0. */
struct error *streaming_snapshot(struct daemon_session *session, const char *url, const char *name,
				 const uint64_t *shares, char **location);
