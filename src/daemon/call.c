#include "daemon/call.h"

#include <inttypes.h>

/* A code travels in the error's `number`, below every errno. */
struct error *refusal_new(enum sonde_ctl_code code, const char *format, ...)
{
	scoped_free char *message = xformat_arguments(format);
	struct error *error = error_new(ERROR_USAGE, "%s", message);
	error->number = -(int)code;
	return error;
}

static enum sonde_ctl_code code_of(const struct error *error)
{
	if (error->number < 0)
		return -error->number;
	if (error->number)
		return SONDE_CTL_SYSTEM;
	switch (error->kind) {
	case ERROR_USAGE:
	case ERROR_DAMAGED:
		return SONDE_CTL_INVALID;
	case ERROR_UNSUPPORTED:
		return SONDE_CTL_UNSUPPORTED;
	case ERROR_DENIED:
		return SONDE_CTL_DENIED;
	default:
		return SONDE_CTL_SYSTEM;
	}
}

static struct json_object *member_of(const struct call *call, const char *member)
{
	return json_object_object_get(call->request, member);
}

static size_t length_of(struct json_object *array)
{
	return array ? json_object_array_length(array) : 0;
}

bool call_has(const struct call *call, const char *member)
{
	return member_of(call, member);
}

const char *call_text(const struct call *call, const char *member)
{
	return json_object_get_string(member_of(call, member));
}

uint64_t call_number(const struct call *call, const char *member)
{
	return json_object_get_uint64(member_of(call, member));
}

bool call_flag(const struct call *call, const char *member)
{
	return json_object_get_boolean(member_of(call, member));
}

void call_texts(const struct call *call, const char *member, string_list *texts)
{
	struct json_object *array = member_of(call, member);
	for (size_t i = 0; i < length_of(array); i++)
		vec_push(texts, xstrdup(json_object_get_string(json_object_array_get_idx(array, i))));
}

struct error *call_pids(const struct call *call, struct id_list *pids)
{
	struct json_object *array = member_of(call, "pids");
	if (length_of(array) > ID_LIMIT)
		return refuse(INVALID, "too many pids; the limit is %d", ID_LIMIT);
	for (size_t i = 0; i < length_of(array); i++) {
		int64_t pid = json_object_get_int64(json_object_array_get_idx(array, i));
		if (!pid || pid > INT32_MAX)
			return refuse(INVALID, "%" PRId64 " is not a pid", pid);
		id_list_add(pids, pid);
	}
	return NULL;
}

struct error *call_path(const struct call *call, const char *member, const char **path)
{
	*path = call_text(call, member);
	if (*path && **path != '/')
		return refuse(INVALID, "'%s' must be an absolute path, and '%s' is not", member, *path);
	return NULL;
}

void call_warn(struct call *call, const char *format, ...)
{
	scoped_free char *text = xformat_arguments(format);
	if (!call) {
		say("%s", text);
		return;
	}
	if (!call->warnings)
		call->warnings = json_object_new_array();
	json_object_array_add(call->warnings, json_object_new_string(text));
}

bool call_answer(struct call *call, struct error *error)
{
	scoped_json struct json_object *reply = json_object_new_object();
	if (error) {
		struct json_object *details = json_object_new_object();
		put_text(details, "code", sonde_ctl_code_name(code_of(error)));
		put_text(details, "message", error->message);
		json_object_object_add(reply, "error", details);
		error_destroy(error);
	} else {
		json_object_object_add(reply, "result", json_object_get(call->result));
	}
	if (call->warnings)
		json_object_object_add(reply, "warnings", take(call->warnings));
	call->is_answered = true;
	return !error_drop(wire_send(call->socket, reply));
}
