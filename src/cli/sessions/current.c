#include "cli/sessions/current.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/quantity.h"
#include "cli/sessions/control.h"
#include "ctf/format.h"

#define CURRENT "current-session"
#define LAST "last-trace" /* NAME/FOLDER: a name holds no '/', and the folder is absolute */

char *current_state_path(const char *file)
{
	scoped_free char *traces = path_of_traces();
	return xformat("%.*s.sonde/%s", (int)(path_base_name(traces) - traces), traces, file);
}

static char *state_read(const char *file)
{
	scoped_free char *path = current_state_path(file);
	scoped(buffer_deinit) struct buffer content = { 0 };
	if (error_drop(file_read(path, &content)) || content.size < 2)
		return NULL;
	return xstrndup(buffer_text(&content), content.size - (content.bytes[content.size - 1] == '\n'));
}

/* Another command sees the old content or the new, never a part. */
static struct error *state_write(const char *file, const char *text)
{
	scoped_free char *folder = current_state_path("");
	scoped_free char *path = current_state_path(file);
	scoped_free char *draft = xformat("%s.XXXXXX", path);
	scoped_free char *line = xformat("%s\n", text);
	TRY(file_make_folders(folder));
	scoped_close int descriptor = mkostemp(draft, O_CLOEXEC);
	if (descriptor >= 0 && file_write_all(descriptor, line, strlen(line)) && !rename(draft, path))
		return NULL;
	struct error *error = error_system("cannot write %s", path);
	unlink(draft);
	return error;
}

char *current_session(void)
{
	return state_read(CURRENT);
}

struct error *current_session_set(const char *name)
{
	return state_write(CURRENT, name);
}

static const char *folder_of(const struct sonde_ctl_session *session)
{
	const char *snapshots = sonde_ctl_output_path(sonde_ctl_session_snapshot_output(session, 0));
	return snapshots ? snapshots : sonde_ctl_session_output(session);
}

struct error *current_session_destroyed(const struct sonde_ctl_session *session)
{
	const char *name = sonde_ctl_session_name(session);
	scoped_free char *current = current_session();
	scoped_free char *path = current_state_path(CURRENT);
	if (current && !strcmp(current, name) && unlink(path))
		return error_system("cannot remove %s", path);
	if (!folder_of(session) || *folder_of(session) != '/')
		return NULL;
	scoped_free char *last = xformat("%s%s", name, folder_of(session));
	return state_write(LAST, last);
}

static struct error *find_in_folder_of(const char *name, const char *folder, struct ctf_folders *folders)
{
	if (access(folder, F_OK))
		return error_system("session %s has no trace in %s", name, folder);
	return ctf_find_traces(folder, folders);
}

static struct error *find_of_session(const struct sonde_ctl_session *session, struct ctf_folders *folders)
{
	const char *name = sonde_ctl_session_name(session);
	const char *folder = folder_of(session);
	if (!folder)
		return error_new(ERROR_NOT_FOUND, "session %s has no output; name a folder", name);
	if (*folder != '/')
		return error_new(ERROR_NOT_FOUND,
				 "the traces of session %s are on relay %s; name its folder there", name,
				 folder);
	if (sonde_ctl_session_is_active(session) && !sonde_ctl_session_is_snapshot(session))
		return error_new(
			ERROR_NOT_READY,
			"session %s is recording; run 'sonde stop' first, or 'sonde view %s' for what has "
			"been written so far",
			name, folder);
	return find_in_folder_of(name, folder, folders);
}

/* 0 if there is no such file. */
static uint64_t time_written(const char *path)
{
	struct stat status;
	return stat(path, &status) ? 0 : status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec;
}

static bool has_trace_since(const char *name, uint64_t time)
{
	scoped(ctf_folders_deinit) struct ctf_folders found = { 0 };
	error_drop(ctf_find_traces(name, &found));
	vec_for_each(folder, &found.paths) {
		scoped_free char *metadata = xformat("%s/" CTF_METADATA_FILE, *folder);
		if (time_written(metadata) > time)
			return true;
	}
	return false;
}

/* The session that was destroyed last may have written outside sonde-traces, so its folder was saved. */
static struct error *find_on_disk(const char *name, struct ctf_folders *folders)
{
	scoped_free char *path = current_state_path(LAST);
	scoped_free char *last = state_read(LAST);
	const char *folder = last ? strchr(last, '/') : NULL;
	scoped_free char *last_name = folder ? xstrndup(last, folder - last) : NULL;
	if (folder && (!name || !strcmp(name, last_name)) && !has_trace_since(name, time_written(path)))
		return find_in_folder_of(last_name, folder, folders);
	return ctf_find_traces(name, folders);
}

struct error *find_session_traces(const char *name, struct ctf_folders *folders)
{
	if (name && (strchr(name, '/') || !access(name, F_OK)))
		return ctf_find_traces(name, folders);
	scoped_free char *wanted = name ? xstrdup(name) : current_session();
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	struct sonde_ctl *ctl = sonde_ctl_open(NULL);
	if (wanted)
		sonde_ctl_list(ctl, wanted, &listing);
	sonde_ctl_close(ctl);
	const struct sonde_ctl_session *session = sonde_ctl_listing_session(listing, 0);
	return session ? find_of_session(session, folders) : find_on_disk(name, folders);
}
