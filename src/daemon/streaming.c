#include "daemon/streaming.h"

#include <inttypes.h>
#include <string.h>

#include "daemon/chunks.h"

struct error *streaming_read_url(const struct call *call, char **url)
{
	*url = NULL;
	if (!call_has(call, "url"))
		return call_has(call, "data_url") ? refuse(INVALID, "--data-url needs --ctrl-url") : NULL;
	scoped(relay_url_deinit) struct relay_url parsed = { 0 };
	TRY(relay_url_parse(call_text(call, "url"), call_text(call, "data_url"), &parsed));
	*url = take(parsed.text);
	return NULL;
}

struct error *streaming_connect(const struct daemon_session *session, const char *url, struct relay **relay)
{
	if (session->trace_format != CTF_VERSION_1_8)
		return refuse(UNSUPPORTED,
			      "Sonde sends a relay only CTF 1.8; create the session without --trace-format");
	struct relay_options options = { .url = url,
					 .name = session->name,
					 .name_has_time = session->name_has_time,
					 .created = session->created,
					 .live_timer = session->live_timer };
	return relay_open(&options, relay);
}

/* DOMAIN/CHANNEL, in a snapshot's folder if there is one. */
static char *folder_of(const struct daemon_channel *channel, const char *snapshot_folder)
{
	scoped_free char *path = path_of_channel(snapshot_folder ? snapshot_folder : "", channel);
	return xstrdup(path + !snapshot_folder);
}

struct ctf_sink *streaming_add_trace(struct relay *relay, const struct daemon_channel *channel,
				     const char *snapshot_folder)
{
	scoped_free char *folder = folder_of(channel, snapshot_folder);
	const struct channel_settings *settings = &channel->settings;
	struct relay_trace_options options = {
		.folder = folder,
		.waits = snapshot_folder || settings->blocks_forever || settings->blocking_timeout,
		.file_size = snapshot_folder ? 0 : settings->file_size,
		.file_count = snapshot_folder ? 0 : settings->file_count,
	};
	return relay_add_trace(relay, &options);
}

struct relay_counts streaming_counts(const struct daemon_session *session,
				     const struct daemon_channel *channel)
{
	scoped_free char *folder = folder_of(channel, NULL);
	return session->relay ? relay_counts(session->relay, folder) : (struct relay_counts){ 0 };
}

void streaming_flush(const struct daemon_session *session, struct call *call)
{
	vec_for_each(channel, &session->channels) {
		if ((*channel)->sink)
			relay_trace_tell_losses((*channel)->sink);
	}
	scoped_error struct error *error = relay_flush(session->relay);
	uint64_t waiting = 0;
	vec_for_each(channel, &session->channels)
		waiting += streaming_counts(session, *channel).waiting;
	if (error)
		call_warn(call,
			  "the trace is not complete: %s; %" PRIu64
			  " events wait for it, until the session is destroyed",
			  error->message, waiting);
}

void streaming_finish(const struct daemon_session *session, struct call *call)
{
	scoped_error struct error *error = relay_finish(session->relay);
	if (error)
		call_warn(call, "the trace is not complete: %s", error->message);
}

void streaming_warn_of_losses(const struct daemon_session *session, const struct daemon_channel *channel,
			      struct call *call)
{
	struct relay_counts counts = streaming_counts(session, channel);
	uint64_t lost = counts.lost - channel->unsent_when_cleared;
	if (!lost)
		return;
	scoped_free char *last_break = relay_last_break(session->relay);
	scoped_free char *doubt = xformat("; %" PRIu64 " of them were on their way, and may have arrived",
					  MIN(counts.doubtful, lost));
	call_warn(call, "%" PRIu64 " events of channel '%s' were lost because the relay %s%s%s", lost,
		  channel->name, last_break ? "was slow or failed: " : "was too slow",
		  last_break ? last_break : "", counts.doubtful ? doubt : "");
}

char *streaming_location(struct relay *relay, const char *url, const char *below)
{
	scoped_free char *path = relay_path(relay);
	const char *host = strstr(url, "://") + strlen("://");
	return xformat("%.*s/%s%s%s", (int)(host + strcspn(host, "/") - url), url, path, below ? "/" : "",
		       below ? below : "");
}

struct error *streaming_snapshot(struct daemon_session *session, const char *url, const char *name,
				 const uint64_t *shares, char **location)
{
	scoped(relay_close_at) struct relay *relay = NULL;
	TRY(streaming_connect(session, url, &relay));
	scoped_free char *stamped = name_with_time(name, time(NULL));
	scoped_free char *folder = xformat("%s-%" PRIu64, stamped, session->snapshots_made++);
	vec_for_each(channel, &session->channels) {
		struct ctf_sink *sink = streaming_add_trace(relay, *channel, folder);
		struct error *error = recorder_snapshot((*channel)->recorder, sink, *shares++, NULL);
		error_drop(sink->close(sink));
		TRY(error);
	}
	TRY(error_prefix(relay_finish(relay), "the snapshot is not complete"));
	uint64_t lost = 0;
	vec_for_each(channel, &session->channels) {
		scoped_free char *path = folder_of(*channel, folder);
		lost += relay_counts(relay, path).lost;
	}
	if (lost)
		return error_new(ERROR_NOT_READY,
				 "the snapshot lacks %" PRIu64
				 " events, as relay %s was slow or failed; take another",
				 lost, url);
	*location = streaming_location(relay, url, folder);
	return NULL;
}
