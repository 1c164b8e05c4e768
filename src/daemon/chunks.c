#include "daemon/chunks.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "daemon/streaming.h"
#include "daemon/triggers.h"

struct new_trace {
	struct ctf_sink *sink;
	char *folder;
};

char *path_of_channel(const char *folder, const struct daemon_channel *channel)
{
	return xformat("%s/%s/%s", folder, domain_folders[channel->domain], channel->name);
}

/* Takes the first of CHANNEL, CHANNEL.2 and so on that does not exist. */
static struct error *create_trace(const struct daemon_session *session, const struct daemon_channel *channel,
				  struct call *call, struct new_trace *trace)
{
	if (session->relay) {
		trace->sink = streaming_add_trace(session->relay, channel, NULL);
		return NULL;
	}
	scoped_free char *usual = path_of_channel(session->output, channel);
	for (unsigned number = 1;; number++) {
		scoped_free char *path = number == 1 ? xstrdup(usual) : xformat("%s.%u", usual, number);
		if (!lstat(path, &(struct stat){ 0 }))
			continue;
		TRY(ctf_folder_create(path, &trace->sink));
		ctf_folder_choose_version(trace->sink, session->trace_format);
		ctf_folder_keep_metadata(trace->sink);
		ctf_folder_limit(trace->sink, channel->settings.file_size, channel->settings.file_count);
		if (number > 1 && call)
			call_warn(call, "%s exists and is left as it is; the new trace is in %s", usual,
				  path);
		trace->folder = take(path);
		return NULL;
	}
}

static void discard_trace(struct new_trace trace)
{
	if (trace.sink)
		ctf_folder_discard(trace.sink);
	free(trace.folder);
}

/* Creates a trace for each channel, or after an error none at all. */
static struct error *create_traces(const struct daemon_session *session, struct call *call,
				   struct new_trace *traces)
{
	for (size_t i = 0; i < session->channels.count; i++) {
		struct error *error = create_trace(session, session->channels.items[i], call, &traces[i]);
		if (error) {
			while (i--)
				discard_trace(traces[i]);
			return error;
		}
	}
	return NULL;
}

static void warn_of_output(struct call *call, const struct daemon_channel *channel, struct error *error)
{
	if (error)
		call_warn(call, "the trace of channel '%s' is not complete: %s", channel->name,
			  error->message);
	error_drop(error);
}

static uint64_t trace_size(const struct daemon_session *session, const struct daemon_channel *channel)
{
	return !channel->sink	? 0
	       : session->relay ? relay_trace_size(channel->sink)
				: ctf_folder_written(channel->sink);
}

/* Completes the channel's trace, if it has one, and goes on with `next`, which may be zeroed. */
static void switch_trace(struct daemon_session *session, struct daemon_channel *channel,
			 struct new_trace next, struct call *call)
{
	if (!channel->sink && !next.sink)
		return;
	warn_of_output(call, channel, recorder_switch(channel->recorder, !channel->sink, next.sink));
	session->consumed += trace_size(session, channel);
	if (channel->sink)
		warn_of_output(call, channel, channel->sink->close(channel->sink));
	free(channel->folder);
	channel->sink = next.sink;
	channel->folder = next.folder;
}

/* Ends the chunk, and begins another if `goes_on`. On an error nothing has changed. */
static struct error *switch_chunk(struct daemon_session *session, bool goes_on, struct call *call)
{
	scoped_free struct new_trace *traces = xalloc(session->channels.count + 1, sizeof(*traces));
	if (goes_on)
		TRY(create_traces(session, call, traces));
	for (size_t i = 0; i < session->channels.count; i++)
		switch_trace(session, session->channels.items[i], traces[i], call);
	session->has_chunk = goes_on;
	session->chunk_begin = time(NULL);
	return NULL;
}

struct error *chunk_open(struct daemon_session *session, struct call *call)
{
	return session->output && !session->has_chunk ? switch_chunk(session, true, call) : NULL;
}

struct error *chunk_join(struct daemon_session *session, struct daemon_channel *channel, struct call *call)
{
	struct new_trace trace = { 0 };
	if (session->has_chunk)
		TRY(create_trace(session, channel, call, &trace));
	switch_trace(session, channel, trace, call);
	if (trace.sink && !session->is_active)
		warn_of_output(call, channel, recorder_mark_closed(channel->recorder, true));
	return NULL;
}

void chunk_pause(const struct daemon_session *session, struct call *call)
{
	vec_for_each(channel, &session->channels) {
		if ((*channel)->sink)
			warn_of_output(call, *channel, recorder_mark_closed((*channel)->recorder, true));
	}
}

void chunk_resume(const struct daemon_session *session)
{
	/* The error is dropped, since `list` shows a failed sink as the channel's problem. */
	vec_for_each(channel, &session->channels)
		error_drop(recorder_mark_closed((*channel)->recorder, false));
}

void chunk_close(struct daemon_session *session, struct call *call)
{
	error_report(switch_chunk(session, false, call));
}

uint64_t chunk_size(const struct daemon_session *session)
{
	uint64_t size = 0;
	vec_for_each(channel, &session->channels)
		size += trace_size(session, *channel);
	return size;
}

static struct error *archive_on_relay(struct daemon_session *session, struct call *call, char **archive)
{
	TRY(error_hint(relay_problem(session->relay), "nothing is rotated until it is back"));
	relay_next_chunk(session->relay);
	error_report(switch_chunk(session, session->is_active, call));
	relay_end_chunk(session->relay, RELAY_CHUNK_ARCHIVE);
	session->rotation.next_id++;
	TRY(error_hint(relay_flush(session->relay), "the chunk is archived when it is back"));
	*archive = streaming_location(session->relay, session->output, NULL);
	return NULL;
}

struct ending {
	struct daemon_session *session;
	struct call *call;
};

static struct error *end_chunk(void *context)
{
	struct ending *ending = context;
	return switch_chunk(ending->session, ending->session->is_active, ending->call);
}

static struct error *archive_here(struct daemon_session *session, struct call *call, char **archive)
{
	scoped_vec VEC(struct open_trace) traces = { 0 };
	vec_for_each(channel, &session->channels)
		vec_push(&traces,
			 (struct open_trace){ (*channel)->folder, (*channel)->domain, (*channel)->name });
	struct chunk chunk = { session->output,
			       traces.items,
			       traces.count,
			       session->chunk_begin,
			       &session->rotation.next_id,
			       end_chunk,
			       &(struct ending){ session, call } };
	return archive_chunk(&chunk, archive);
}

struct error *chunk_archive(struct daemon_session *session, struct call *call, char **archive)
{
	triggers_note_rotation(session, session->rotation.next_id, NULL);
	TRY((session->relay ? archive_on_relay : archive_here)(session, call, archive));
	triggers_note_rotation(session, session->rotation.next_id - 1, *archive);
	return NULL;
}

static struct error *check_relay_clears(const struct daemon_session *session)
{
	if (session->live_timer)
		return refuse(UNSUPPORTED,
			      "session '%s' is live, so it cannot be cleared; create it without --live",
			      session->name);
	if (!relay_allows_clear(session->relay))
		return refuse(
			UNSUPPORTED,
			"relay %s does not allow 'clear'; it needs version 2.12, and no --disallow-clear",
			session->output);
	return error_hint(relay_problem(session->relay), "nothing is cleared until it is back");
}

/* The old files go first, since clearing is how a full disk is mended. */
struct error *handle_clear(struct call *call)
{
	struct daemon_session *session = call->session;
	if (session->relay)
		TRY(check_relay_clears(session));
	for (size_t i = session->channels.count; i-- > 0;) {
		struct daemon_channel *channel = session->channels.items[i];
		error_drop(recorder_switch(channel->recorder, true, NULL));
		session->consumed += trace_size(session, channel);
		struct ctf_sink *sink = take(channel->sink);
		if (session->relay && sink)
			error_drop(sink->close(sink));
		else
			discard_trace((struct new_trace){ sink, take(channel->folder) });
	}
	bool had_chunk = session->has_chunk;
	session->has_chunk = false;
	/* As in LTTng, the chunk that is thrown away uses up its number. */
	session->rotation.next_id += had_chunk && !session->rotation.is_cleared;
	session->rotation.cleared += had_chunk && !session->rotation.is_cleared;
	session->rotation.is_cleared = !session->is_active;
	if (session->relay && had_chunk)
		relay_end_chunk(session->relay, RELAY_CHUNK_DELETE);
	struct error *error = had_chunk ? chunk_open(session, call) : NULL;
	if (!session->is_active)
		chunk_pause(session, call);
	vec_for_each(channel, &session->channels) {
		(*channel)->lost_when_cleared = recorder_totals((*channel)->recorder).lost;
		(*channel)->unsent_when_cleared = streaming_counts(session, *channel).lost;
	}
	if (session->relay && !error)
		return error_hint(relay_flush(session->relay), "its files are deleted when it is back");
	return error_hint(error, "nothing is saved until the session is stopped and started again");
}
