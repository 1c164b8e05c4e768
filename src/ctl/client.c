#include "ctl/client.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "ctl/rundir.h"

#define OPTIONS_SIZE_LIMIT 4096

/* These are the names of the errors in the protocol too. */
static const char *const code_names[] = {
	[SONDE_CTL_OK] = "ok",
	[SONDE_CTL_INVALID] = "invalid",
	[SONDE_CTL_UNSUPPORTED] = "unsupported",
	[SONDE_CTL_DENIED] = "denied",
	[SONDE_CTL_NO_SESSION] = "no_session",
	[SONDE_CTL_NO_CHANNEL] = "no_channel",
	[SONDE_CTL_NO_RULE] = "no_rule",
	[SONDE_CTL_NO_OUTPUT] = "no_output",
	[SONDE_CTL_EXISTS] = "exists",
	[SONDE_CTL_ALREADY_STARTED] = "already_started",
	[SONDE_CTL_ALREADY_STOPPED] = "already_stopped",
	[SONDE_CTL_ALREADY_ENABLED] = "already_enabled",
	[SONDE_CTL_ALREADY_TRACKED] = "already_tracked",
	[SONDE_CTL_NOT_TRACKED] = "not_tracked",
	[SONDE_CTL_BAD_PROBE] = "bad_probe",
	[SONDE_CTL_WRONG_STATE] = "wrong_state",
	[SONDE_CTL_SYSTEM] = "system",
	[SONDE_CTL_VERSION] = "version",
	[SONDE_CTL_NO_DAEMON] = "no_daemon",
	[SONDE_CTL_NO_ANSWER] = "no_answer",
	[SONDE_CTL_NEEDS_CHANNEL] = "needs_channel",
	[SONDE_CTL_BAD_FILTER] = "bad_filter",
	[SONDE_CTL_NO_TRIGGER] = "no_trigger",
	[SONDE_CTL_NOT_YET] = "not_yet",
};

const char *sonde_ctl_code_name(enum sonde_ctl_code code)
{
	return (size_t)code < COUNT_OF(code_names) ? code_names[code] : "unknown";
}

const char *sonde_ctl_version(void)
{
	return SONDE_VERSION;
}

struct error *client_copy_options(void *ours, size_t size, const void *theirs)
{
	if (!theirs)
		return NULL;
	size_t their_size = *(const size_t *)theirs;
	if (their_size < sizeof(size_t) || their_size > OPTIONS_SIZE_LIMIT || their_size % sizeof(size_t))
		return error_new(ERROR_USAGE, "the options' first member must be set to their sizeof");
	for (size_t i = size; i < their_size; i++) {
		if (((const char *)theirs)[i])
			return error_new(ERROR_UNSUPPORTED,
					 "an option needs a newer libsonde-ctl than " SONDE_VERSION);
	}
	memcpy(ours, theirs, MIN(size, their_size));
	return NULL;
}

struct sonde_ctl *sonde_ctl_open(const struct sonde_ctl_options *options)
{
	struct sonde_ctl_options known = { 0 };
	if (error_drop(client_copy_options(&known, sizeof(known), options))) {
		errno = EINVAL;
		return NULL;
	}
	struct sonde_ctl *ctl = xalloc(1, sizeof(*ctl));
	ctl->rundir = known.rundir ? path_absolute(known.rundir) : rundir_path();
	ctl->program = known.program ? xstrdup(known.program) : NULL;
	ctl->never_start_daemon = known.never_start_daemon;
	return ctl;
}

static void forget_reply(struct sonde_ctl *ctl)
{
	free(take(ctl->message));
	json_object_put(take(ctl->reply));
	ctl->result = NULL;
}

void sonde_ctl_close(struct sonde_ctl *ctl)
{
	if (!ctl)
		return;
	forget_reply(ctl);
	free(ctl->rundir);
	free(ctl->program);
	free(ctl);
}

const char *sonde_ctl_message(const struct sonde_ctl *ctl)
{
	if (!ctl)
		return "the handle is NULL";
	return ctl->message ? ctl->message : "";
}

const char *sonde_ctl_warning(const struct sonde_ctl *ctl, size_t index)
{
	struct json_object *warnings = ctl ? json_object_object_get(ctl->reply, "warnings") : NULL;
	if (!json_object_is_type(warnings, json_type_array))
		return NULL;
	return json_object_get_string(json_object_array_get_idx(warnings, index));
}

static enum sonde_ctl_code fail(struct sonde_ctl *ctl, enum sonde_ctl_code code, struct error *error)
{
	if (ctl) {
		forget_reply(ctl);
		ctl->message = take(error->message);
	}
	error_destroy(error);
	return code;
}

enum sonde_ctl_code client_refuse(struct sonde_ctl *ctl, struct error *error)
{
	return fail(ctl, error->kind == ERROR_UNSUPPORTED ? SONDE_CTL_UNSUPPORTED : SONDE_CTL_INVALID, error);
}

static enum sonde_ctl_code read_reply(struct sonde_ctl *ctl)
{
	struct json_object *result = json_object_object_get(ctl->reply, "result");
	if (json_object_is_type(result, json_type_object)) {
		ctl->result = result;
		return SONDE_CTL_OK;
	}
	struct json_object *error = json_object_object_get(ctl->reply, "error");
	const char *code = json_object_get_string(json_object_object_get(error, "code"));
	const char *message = json_object_get_string(json_object_object_get(error, "message"));
	if (!code || !message)
		return fail(ctl, SONDE_CTL_NO_ANSWER,
			    error_new(ERROR_DAMAGED, "the daemon's answer is neither a result nor an error"));
	ctl->message = xstrdup(message);
	for (size_t i = SONDE_CTL_OK + 1; i < COUNT_OF(code_names); i++) {
		if (!strcmp(code, code_names[i]))
			return (enum sonde_ctl_code)i;
	}
	return SONDE_CTL_SYSTEM;
}

static enum sonde_ctl_code reach_daemon(struct sonde_ctl *ctl, bool may_start, int *connection, pid_t *daemon)
{
	struct error *error = connect_to_daemon(ctl->rundir, connection, daemon);
	if (error && error->kind == ERROR_NOT_FOUND && may_start) {
		error_destroy(error);
		error = start_daemon(ctl->rundir, ctl->program);
		if (error)
			return fail(ctl, SONDE_CTL_NO_DAEMON, error);
		error = connect_to_daemon(ctl->rundir, connection, daemon);
	}
	if (!error)
		return SONDE_CTL_OK;
	if (error->kind == ERROR_NOT_FOUND)
		return fail(ctl, SONDE_CTL_NO_DAEMON, error);
	return fail(ctl, error->kind == ERROR_DENIED ? SONDE_CTL_DENIED : SONDE_CTL_SYSTEM, error);
}

static struct error *complete_request(enum protocol_request which, struct json_object *request)
{
	put_number(request, "version", PROTOCOL_VERSION);
	put_text(request, "request", protocol_request_names[which]);
	TRY(wire_check_request(request, &which));
	size_t size = 0;
	json_object_to_json_string_length(request, JSON_C_TO_STRING_PLAIN, &size);
	if (size > PROTOCOL_REQUEST_LIMIT)
		return error_new(ERROR_USAGE, "the request has %zu bytes, and the limit is %d", size,
				 PROTOCOL_REQUEST_LIMIT);
	return NULL;
}

enum sonde_ctl_code client_converse(struct sonde_ctl *ctl, enum protocol_request which,
				    struct json_object *request, int *connection)
{
	if (!ctl)
		return SONDE_CTL_INVALID;
	struct error *error = complete_request(which, request);
	if (error)
		return client_refuse(ctl, error);
	forget_reply(ctl);
	pid_t daemon = 0;
	enum sonde_ctl_code code =
		reach_daemon(ctl, which == REQUEST_create && !ctl->never_start_daemon, connection, &daemon);
	if (code)
		return code;
	/* A kernel without Yama answers EINVAL, and needs no permission. */
	if (which == REQUEST_run && prctl(PR_SET_PTRACER, (unsigned long)daemon, 0, 0, 0) && errno != EINVAL)
		return fail(ctl, SONDE_CTL_SYSTEM, error_system("cannot let the daemon trace this process"));
	/* A daemon that turns a client away may answer and hang up before the request is sent. */
	error = wire_send(*connection, request);
	if (!error || (error->kind == ERROR_GONE && error_drop(error)))
		error = wire_receive(*connection, PROTOCOL_REPLY_LIMIT, &ctl->reply);
	if (error)
		return fail(ctl, SONDE_CTL_NO_ANSWER, error_prefix(error, "no answer from the daemon"));
	return read_reply(ctl);
}

enum sonde_ctl_code client_ask(struct sonde_ctl *ctl, enum protocol_request which,
			       struct json_object *request)
{
	scoped_close int connection = -1;
	return client_converse(ctl, which, request, &connection);
}
