#include "daemon/snapshots.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "daemon/chunks.h"
#include "daemon/session_table.h"
#include "daemon/streaming.h"
#include "daemon/warnings.h"
#include "session/occupancy.h"

/* What LTTng calls an output that is given with the request. */
#define PASSING_OUTPUT_NAME "snapshot-0"

void snapshot_set_output(struct daemon_session *session, const char *path, const char *name,
			 uint64_t max_size)
{
	uint64_t id = ++session->snapshot_outputs_made;
	struct snapshot_output output = { id, name ? xstrdup(name) : xformat("snapshot-%" PRIu64, id),
					  xstrdup(path), max_size };
	PUBLISH(session, session->snapshot_output = output);
}

/* Gives the folder or the URL that it names, or NULL. The caller frees that. */
static struct error *check_request(const struct call *call, char **place)
{
	if (call->session->output)
		return refuse(WRONG_STATE,
			      "session '%s' is not in snapshot mode; create one with --snapshot, or use "
			      "'sonde rotate'",
			      call->session->name);
	if (call_has(call, "name"))
		TRY(check_name("snapshot", call_text(call, "name")));
	const char *path;
	TRY(call_path(call, "path", &path));
	if (path && call_has(call, "url"))
		return refuse(INVALID, "give a folder or a relay's URL, not both");
	*place = xstrdup_or_null(path);
	return path ? NULL : streaming_read_url(call, place);
}

struct error *handle_snapshot_add_output(struct call *call)
{
	const struct snapshot_output *output = &call->session->snapshot_output;
	scoped_free char *path = NULL;
	TRY(check_request(call, &path));
	if (output->path)
		return refuse(EXISTS, "session '%s' has a snapshot output already; delete it first",
			      call->session->name);
	if (!path)
		return refuse(INVALID, "a snapshot output needs a 'path' or a 'url'");
	scoped(relay_close_at) struct relay *relay = NULL;
	if (*path != '/')
		TRY(streaming_connect(call->session, path, &relay));
	snapshot_set_output(call->session, path, call_text(call, "name"), call_number(call, "max_size"));
	put_number(call->result, "id", output->id);
	put_text(call->result, "name", output->name);
	return NULL;
}

struct error *handle_snapshot_del_output(struct call *call)
{
	struct snapshot_output output = call->session->snapshot_output;
	scoped_free char *path = NULL;
	TRY(check_request(call, &path));
	bool is_meant = call_has(call, "id") ? call_number(call, "id") == output.id
					     : texts_are_equal(call_text(call, "name"), output.name);
	if (!output.path || !is_meant)
		return refuse(NO_OUTPUT,
			      "session '%s' has no such snapshot output; see 'sonde snapshot list-output'",
			      call->session->name);
	PUBLISH(call->session, call->session->snapshot_output = (struct snapshot_output){ 0 });
	free(output.name);
	free(output.path);
	return NULL;
}

static struct error *make_folder(struct daemon_session *session, const char *parent, const char *name,
				 char **made)
{
	TRY(file_make_folders(parent));
	scoped_free char *stamped = name_with_time(name, time(NULL));
	for (;;) {
		scoped_free char *path =
			xformat("%s/%s-%" PRIu64, parent, stamped, session->snapshots_made++);
		if (!mkdir(path, PRIVATE_FOLDER_MODE)) {
			*made = take(path);
			return NULL;
		}
		if (errno != EEXIST)
			return error_system("cannot create %s", path);
	}
}

static struct error *save_here(struct daemon_session *session, const char *parent, const char *name,
			       const uint64_t *shares, char **folder)
{
	TRY(make_folder(session, parent, name, folder));
	vec_for_each(channel, &session->channels) {
		scoped_free char *path = path_of_channel(*folder, *channel);
		TRY(archive_snapshot((*channel)->recorder, path, session->trace_format, *shares++, NULL));
	}
	return NULL;
}

/* Each channel gets the least that it needs, and an equal part of the rest. */
static struct error *share_out(const struct daemon_session *session, uint64_t max_size, uint64_t *shares)
{
	uint64_t least = 0;
	for (size_t i = 0; i < session->channels.count; i++)
		least += shares[i] = recorder_least_snapshot(session->channels.items[i]->recorder);
	if (least > max_size)
		return refuse(INVALID,
			      "the snapshot needs %" PRIu64
			      " bytes, a sub-buffer of each channel for each CPU that has "
			      "events; raise --max-size, or make the channels with a smaller --subbuf-size",
			      least);
	for (size_t i = 0; i < session->channels.count; i++)
		shares[i] = MAX(shares[i] + (max_size - least) / session->channels.count, 1);
	return NULL;
}

struct error *handle_snapshot_record(struct call *call)
{
	struct daemon_session *session = call->session;
	struct snapshot_output passing = { .name = PASSING_OUTPUT_NAME };
	scoped_free char *parent = NULL;
	TRY(check_request(call, &parent));
	const struct snapshot_output *output = parent ? &passing : &session->snapshot_output;
	if (!session->was_started)
		return refuse(WRONG_STATE, "session '%s' has nothing to copy until it has been started",
			      session->name);
	if (!parent && !output->path)
		return refuse(NO_OUTPUT,
			      "session '%s' has no snapshot output; give a folder, or use 'sonde snapshot "
			      "add-output'",
			      session->name);
	const char *name = call_has(call, "name") ? call_text(call, "name") : output->name;
	uint64_t max_size = call_number(call, "max_size") ? call_number(call, "max_size") : output->max_size;
	scoped_free uint64_t *shares = xalloc(session->channels.count, sizeof(*shares));
	TRY(max_size ? share_out(session, max_size, shares) : NULL);
	scoped_free char *folder = NULL;
	const char *place = parent ? parent : output->path;
	TRY((*place == '/' ? save_here : streaming_snapshot)(session, place, name, shares, &folder));
	warn_of_kernel(session, call);
	put_text(call->result, "path", folder);
	return NULL;
}
