/*
 * A rotation must lose no event, and may fail halfway. A sink keeps writing when its folder is renamed, so
 * the open traces are moved aside, new ones are made in their place, and only then is each recorder switched.
 * Until then it can be undone. The archive gets its name last, so whoever watches for it finds it complete.
 */
#include "daemon/chunks.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/quantity.h"
#include "daemon/streaming.h"

struct new_trace {
	struct ctf_sink *sink;
	char *folder;
};

static const char *const domain_folders[CTF_DOMAIN_COUNT] = { "ust", "kernel" };

char *path_of_channel(const char *folder, const struct daemon_channel *channel)
{
	return xformat("%s/%s/%s", folder, domain_folders[channel->domain], channel->name);
}

static void remove_empty_domains(const char *folder)
{
	for (size_t i = 0; i < CTF_DOMAIN_COUNT; i++) {
		scoped_free char *path = xformat("%s/%s", folder, domain_folders[i]);
		rmdir(path);
	}
}

static char *spell_time(time_t time, const char *format)
{
	char text[64] = "";
	struct tm parts;
	if (localtime_r(&time, &parts))
		strftime(text, sizeof(text), format, &parts);
	return xstrdup(text);
}

char *name_with_time(const char *name, time_t time)
{
	scoped_free char *stamp = spell_time(time, "%Y%m%d-%H%M%S");
	return xformat("%s-%s", name, stamp);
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

/* Completes the channel's trace, if it has one, and goes on with `next`, which may be zeroed. */
static void switch_trace(struct daemon_channel *channel, struct new_trace next, struct call *call)
{
	if (!channel->sink && !next.sink)
		return;
	warn_of_output(call, channel, recorder_switch(channel->recorder, !channel->sink, next.sink));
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
		switch_trace(session->channels.items[i], traces[i], call);
	session->has_chunk = goes_on;
	session->chunk_begin = time(NULL);
	return NULL;
}

struct error *chunk_open(struct daemon_session *session, struct call *call)
{
	return session->output && !session->has_chunk ? switch_chunk(session, true, call) : NULL;
}

struct error *chunk_join(const struct daemon_session *session, struct daemon_channel *channel,
			 struct call *call)
{
	struct new_trace trace = { 0 };
	if (session->has_chunk)
		TRY(create_trace(session, channel, call, &trace));
	switch_trace(channel, trace, call);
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
	vec_for_each(channel, &session->channels) {
		struct ctf_sink *sink = (*channel)->sink;
		size += !sink ? 0 : session->relay ? relay_trace_size(sink) : ctf_folder_written(sink);
	}
	return size;
}

/* Moves the traces into `aside`, or back. One that the user has deleted is passed over. */
static struct error *move_traces(const struct daemon_session *session, const char *aside, bool moves_back)
{
	vec_for_each(each, &session->channels) {
		const struct daemon_channel *channel = *each;
		scoped_free char *moved = path_of_channel(aside, channel);
		scoped_free char *parent = xformat("%s/%s", aside, domain_folders[channel->domain]);
		if (!moves_back)
			TRY(file_make_folders(parent));
		if ((moves_back ? rename(moved, channel->folder) : rename(channel->folder, moved)) &&
		    errno != ENOENT)
			return error_system("cannot move %s", channel->folder);
	}
	return NULL;
}

static struct error *name_archive(struct daemon_session *session, const char *staging, time_t begin,
				  char **archive)
{
	static const char format[] = "%Y%m%dT%H%M%S%z";
	scoped_free char *from = spell_time(begin, format);
	scoped_free char *to = spell_time(session->chunk_begin, format);
	for (;;) {
		scoped_free char *path = xformat("%s/archives/%s-%s-%" PRIu64, session->output, from, to,
						 session->rotation.next_id++);
		if (!rename(staging, path)) {
			*archive = take(path);
			return NULL;
		}
		if (errno != EEXIST && errno != ENOTEMPTY)
			return error_system("cannot move the finished chunk %s to %s", staging, path);
	}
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

struct error *chunk_archive(struct daemon_session *session, struct call *call, char **archive)
{
	if (session->relay)
		return archive_on_relay(session, call, archive);
	scoped_free char *archives = xformat("%s/archives", session->output);
	scoped_free char *staging = xformat("%s/.rotating-%" PRIu64, session->output, monotonic_now());
	time_t begin = session->chunk_begin;
	TRY(file_make_folders(archives));
	struct error *error = move_traces(session, staging, false);
	if (!error)
		error = switch_chunk(session, session->is_active, call);
	if (error) {
		error_report(move_traces(session, staging, true));
		remove_empty_domains(staging);
		rmdir(staging);
		return error;
	}
	remove_empty_domains(session->output);
	return name_archive(session, staging, begin, archive);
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
		struct ctf_sink *sink = take(channel->sink);
		if (session->relay && sink)
			error_drop(sink->close(sink));
		else
			discard_trace((struct new_trace){ sink, take(channel->folder) });
	}
	bool had_chunk = session->has_chunk;
	session->has_chunk = false;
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
