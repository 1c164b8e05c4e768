#include "cli/sessions/loading.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/sessions/control.h"
#include "cli/sessions/current.h"
#include "ctl/client.h"

#define FILE_LIMIT_MB 16

char *loading_own_folder(void)
{
	return current_state_path("sessions");
}

/* A trial makes the session under another name, without starting it or reaching a relay. */
static struct error *send_request(const struct loading *loading, const struct saved_request *saved,
				  const char *name, bool is_trial)
{
	scoped_json struct json_object *request = NULL;
	json_object_deep_copy(saved->members, &request, NULL);
	scoped_free char *traces = path_of_traces();
	scoped_free char *whole_traces = path_absolute(traces);
	scoped_free char *group = client_tracing_group();
	put_text(request, saved->which == REQUEST_create ? "name" : "session", name);
	if (saved->which == REQUEST_create)
		put_text(request, "traces", whole_traces);
	if (group && json_object_object_get(request, "domain"))
		put_text(request, "group", group);
	if (is_trial && json_object_object_get(request, "url")) {
		json_object_object_del(request, "url");
		json_object_object_del(request, "data_url");
		json_object_object_del(request, "live_timer");
		put_text(request, saved->which == REQUEST_create ? "output" : "path", whole_traces);
	}
	if (is_trial && saved->which == REQUEST_start)
		return NULL;
	enum sonde_ctl_code code = client_ask(loading->ctl, saved->which, request);
	for (size_t i = 0; !is_trial && sonde_ctl_warning(loading->ctl, i); i++)
		complain("%s", sonde_ctl_warning(loading->ctl, i));
	if (!code || code == SONDE_CTL_ALREADY_TRACKED)
		return NULL;
	struct error *error =
		error_new(ERROR_USAGE, "line %u: %s", saved->line, sonde_ctl_message(loading->ctl));
	return code == SONDE_CTL_EXISTS && saved->which == REQUEST_create
		       ? error_hint(error, "'sonde load --force' replaces it")
		       : error;
}

static struct error *make_session(const struct loading *loading, const struct saved_session *session,
				  const char *name, bool is_trial)
{
	TRY(send_request(loading, session->requests.items, name, is_trial));
	struct error *error = NULL;
	for (size_t i = 1; !error && i < session->requests.count; i++)
		error = send_request(loading, &session->requests.items[i], name, is_trial);
	if (error || is_trial)
		sonde_ctl_destroy(loading->ctl, name, NULL, NULL);
	return error;
}

/* A session that is recording gives way only to one that has been seen to load. */
static struct error *load_session(struct loading *loading, const struct saved_session *session)
{
	const char *name = loading->new_name ?: session->name;
	if (loading->replaces && !sonde_ctl_list(loading->ctl, name, NULL)) {
		scoped_free char *trial = xformat("loading-%d", getpid());
		TRY(make_session(loading, session, trial, true));
		if (sonde_ctl_destroy(loading->ctl, name, NULL, NULL))
			return error_new(ERROR_SYSTEM, "%s", sonde_ctl_message(loading->ctl));
		for (size_t i = 0; sonde_ctl_warning(loading->ctl, i); i++)
			complain("%s", sonde_ctl_warning(loading->ctl, i));
	}
	TRY(make_session(loading, session, name, false));
	scoped_listing struct sonde_ctl_listing *listing = NULL;
	sonde_ctl_list(loading->ctl, name, &listing);
	const struct sonde_ctl_session *made = sonde_ctl_listing_session(listing, 0);
	if (made && !sonde_ctl_session_output(made) && !sonde_ctl_session_snapshot_output(made, 0))
		complain("session '%s' has no output, so it writes no trace; --override-url gives it one",
			 name);
	loading->loaded++;
	return NULL;
}

static void keep_last(struct error **last, struct error *error)
{
	if (!error)
		return;
	complain_of(*last);
	*last = error;
}

static bool is_done(const struct loading *loading)
{
	return loading->file.only && loading->loaded;
}

static struct error *load_file(struct loading *loading, const char *path)
{
	struct stat file;
	if (stat(path, &file))
		return error_system("cannot load %s", path);
	if (!S_ISREG(file.st_mode) || file.st_size > FILE_LIMIT_MB << 20)
		return error_new(ERROR_USAGE,
				 "cannot load %s: a session file is a plain file of %d MB at most", path,
				 FILE_LIMIT_MB);
	scoped(buffer_deinit) struct buffer content = { 0 };
	scoped(saved_sessions_deinit) saved_sessions sessions = { 0 };
	TRY(file_read(path, &content));
	TRY(error_prefix(session_file_read(content.bytes, content.size, &loading->file, &sessions),
			 "cannot load %s", path));
	struct error *last = NULL;
	for (size_t i = 0; i < sessions.count && !is_done(loading); i++)
		keep_last(&last,
			  error_prefix(load_session(loading, &sessions.items[i]),
				       "cannot load session '%s' of %s", sessions.items[i].name, path));
	return last;
}

static int is_session_file(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.');
	return suffix && !strcmp(suffix, SESSION_FILE_SUFFIX);
}

struct error *loading_from(struct loading *loading, const char *path)
{
	struct stat file;
	if (stat(path, &file) || !S_ISDIR(file.st_mode))
		return load_file(loading, path);
	scoped_free struct dirent **entries = NULL;
	int count = scandir(path, &entries, is_session_file, alphasort);
	if (count < 0)
		return error_system("cannot read %s", path);
	struct error *last = NULL;
	for (int i = 0; i < count; i++) {
		scoped_free char *inner = xformat("%s/%s", path, entries[i]->d_name);
		if (!is_done(loading))
			keep_last(&last, load_file(loading, inner));
		free(entries[i]);
	}
	/* The one session that was wanted is there, so another's bad file is only worth a word. */
	if (is_done(loading))
		complain_of(take(last));
	return last;
}

/* Unasked, a daemon takes only its own user's sessions, so that root's do not run once for every user. */
static bool is_for_this_user(const char *path, bool is_automatic)
{
	struct stat folder;
	return !stat(path, &folder) && (is_automatic ? folder.st_uid == geteuid() : !access(path, R_OK));
}

struct error *loading_from_usual_folders(struct loading *loading, const char *own, bool is_automatic)
{
	scoped_free char *users = xformat("%s%s", own, is_automatic ? "/auto" : "");
	const char *systems = is_automatic ? SYSTEM_SESSIONS "/auto" : SYSTEM_SESSIONS;
	struct error *last = access(users, F_OK) ? NULL : loading_from(loading, users);
	/* The system's session must not stand in for one of the user's that failed. */
	if (!is_done(loading) && !(last && loading->file.only) && is_for_this_user(systems, is_automatic))
		keep_last(&last, loading_from(loading, systems));
	return last;
}
