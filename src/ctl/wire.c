#include "ctl/wire.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/buffer.h"

#define DEPTH_LIMIT 16
#define PIECE_SIZE ((size_t)64 << 10)

#define AS_REQUEST_NAME(name, members) #name,
#define AS_MEMBERS(name, members) (members),
const char *const protocol_request_names[REQUEST_COUNT] = { PROTOCOL_REQUESTS(AS_REQUEST_NAME) };
static const char *const request_members[REQUEST_COUNT] = { PROTOCOL_REQUESTS(AS_MEMBERS) };
const char *const rule_type_names[] = { "tracepoint", "probe", "function", "syscall", "uprobe" };
const char *const condition_names[] = { "event-rule-matches",	   "channel-buffer-usage-ge",
					"channel-buffer-usage-le", "session-consumed-size-ge",
					"session-rotation-starts", "session-rotation-finishes" };
const char *const action_type_names[] = { "notify", "start-session", "stop-session", "rotate-session",
					  "snapshot-session" };
const char *const phase_names[] = { "entry+exit", "entry", "exit" };

const char *attribute_name(enum sonde_ctl_attribute attribute)
{
	static const char *const names[] = { "pid", "vpid", "uid", "vuid", "gid", "vgid" };
	return (size_t)attribute < COUNT_OF(names) ? names[attribute] : NULL;
}

static struct error *socket_error(const char *doing)
{
	if (errno == EPIPE || errno == ECONNRESET)
		return error_new(ERROR_GONE, "the connection was closed");
	if (errno == EAGAIN)
		return error_new(ERROR_NOT_READY, "timed out while %s a message", doing);
	return error_system("%s a message", doing);
}

struct error *wire_send(int socket, struct json_object *message)
{
	size_t size = 0;
	const char *text = json_object_to_json_string_length(
		message, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, &size);
	if (!text || size > PROTOCOL_REPLY_LIMIT)
		return error_new(ERROR_USAGE, "the message is too large to send");
	scoped(buffer_deinit) struct buffer frame = { 0 };
	uint32_t length = htole32((uint32_t)size);
	buffer_append(&frame, &length, sizeof(length));
	buffer_append(&frame, text, size);
	for (size_t done = 0; done < frame.size;) {
		ssize_t sent = send(socket, frame.bytes + done, frame.size - done, MSG_NOSIGNAL);
		if (sent < 0 && errno != EINTR)
			return socket_error("sending");
		done += MAX(sent, 0);
	}
	return NULL;
}

/* Memory grows with the bytes that arrive, not with the length that the peer claims. */
static struct error *receive_until(int socket, struct buffer *frame, size_t size)
{
	while (frame->size < size) {
		size_t piece = MIN(size - frame->size, PIECE_SIZE);
		ssize_t got = recv(socket, buffer_reserve(frame, piece), piece, 0);
		if (got == 0 && frame->size)
			return error_new(ERROR_DAMAGED, "the connection was closed inside a message");
		if (got == 0)
			return error_new(ERROR_GONE, "the connection was closed");
		if (got < 0 && errno != EINTR)
			return socket_error("receiving");
		frame->size += MAX(got, 0);
	}
	return NULL;
}

static struct error *parse(const char *text, size_t size, struct json_object **message)
{
	/* json-c would cut a member's name short at an escaped NUL. */
	for (size_t i = 0; i < size; i += text[i] == '\\' ? 2 : 1) {
		if (!text[i] || !strncmp(text + i, "\\u0000", 6))
			return error_new(ERROR_DAMAGED, "the message holds a NUL");
	}
	struct json_tokener *tokener = json_tokener_new_ex(DEPTH_LIMIT);
	if (!tokener)
		return error_new(ERROR_SYSTEM, "no memory for a message");
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	scoped_json struct json_object *parsed = json_tokener_parse_ex(tokener, text, (int)size + 1);
	enum json_tokener_error problem = json_tokener_get_error(tokener);
	json_tokener_free(tokener);
	if (problem != json_tokener_success)
		return error_new(ERROR_DAMAGED, "the message is not JSON: %s",
				 json_tokener_error_desc(problem));
	if (!json_object_is_type(parsed, json_type_object))
		return error_new(ERROR_DAMAGED, "the message is not a JSON object");
	*message = take(parsed);
	return NULL;
}

struct error *wire_receive(int socket, size_t limit, struct json_object **message)
{
	scoped(buffer_deinit) struct buffer frame = { 0 };
	uint32_t length;
	*message = NULL;
	TRY(receive_until(socket, &frame, sizeof(length)));
	memcpy(&length, buffer_text(&frame), sizeof(length));
	length = le32toh(length);
	limit = MIN(limit, (size_t)PROTOCOL_REPLY_LIMIT);
	if (length > limit)
		return error_new(ERROR_DAMAGED, "a message of %u bytes is past the limit of %zu", length,
				 limit);
	TRY(receive_until(socket, &frame, sizeof(length) + length));
	return parse(buffer_text(&frame) + sizeof(length), length, message);
}

static bool has_type(struct json_object *value, char type)
{
	switch (type) {
	case 's':
		return json_object_is_type(value, json_type_string) &&
		       strlen(json_object_get_string(value)) == (size_t)json_object_get_string_len(value);
	case 'n':
		return json_object_is_type(value, json_type_int) && json_object_get_int64(value) >= 0 &&
		       json_object_get_uint64(value) <= INT64_MAX;
	default:
		return json_object_is_type(value, json_type_boolean);
	}
}

static struct error *check_members(struct json_object *request, const char *members);

static struct error *check_actions(const char *name, struct json_object *array)
{
	bool fits = json_object_is_type(array, json_type_array);
	for (size_t i = 0; fits && i < json_object_array_length(array); i++) {
		struct json_object *action = json_object_array_get_idx(array, i);
		fits = json_object_is_type(action, json_type_object);
		TRY(fits ? error_prefix(check_members(action, PROTOCOL_ACTION), "%s", name) : NULL);
	}
	return fits ? NULL : error_new(ERROR_USAGE, "'%s' must be an array of objects", name);
}

static struct error *check_member(const char *name, struct json_object *value, char type)
{
	if (type == 'A')
		return check_actions(name, value);
	bool is_array = type == 'S' || type == 'N';
	char item = (char)(type == 'S' ? 's' : type == 'N' ? 'n' : type);
	bool fits = is_array ? json_object_is_type(value, json_type_array) : has_type(value, item);
	for (size_t i = 0; is_array && fits && i < json_object_array_length(value); i++)
		fits = has_type(json_object_array_get_idx(value, i), item);
	if (fits)
		return NULL;
	return error_new(ERROR_USAGE, "'%s' must be %s%s", name, is_array ? "an array, each item " : "",
			 item == 's'   ? "a text"
			 : item == 'n' ? "a whole number from 0 to 2^63 - 1"
				       : "true or false");
}

/* Takes the next of "NAME:TYPE NAME:TYPE? ...". Returns its name, which the caller frees, or NULL. */
static char *next_member(const char **members, char *type, bool *is_optional)
{
	const char *name = *members + strspn(*members, " ");
	const char *colon = strchr(name, ':');
	if (!colon)
		return NULL;
	*type = colon[1];
	*is_optional = colon[2] == '?';
	*members = colon + 2 + *is_optional;
	return xstrndup(name, colon - name);
}

static bool is_member(const char *members, const char *name)
{
	scoped_free char *list = xformat(" %s", members);
	scoped_free char *wanted = xformat(" %s:", name);
	return !strchr(name, ':') && strstr(list, wanted);
}

static struct error *check_members(struct json_object *request, const char *members)
{
	json_object_object_foreach(request, key, unused)
	{
		(void)unused;
		if (strcmp(key, "version") != 0 && strcmp(key, "request") != 0 && !is_member(members, key))
			return error_new(ERROR_USAGE, "unknown member '%.100s'", key);
	}
	for (;;) {
		char type;
		bool is_optional;
		struct json_object *value;
		scoped_free char *name = next_member(&members, &type, &is_optional);
		if (!name)
			return NULL;
		if (json_object_object_get_ex(request, name, &value))
			TRY(check_member(name, value, type));
		else if (!is_optional)
			return error_new(ERROR_USAGE, "'%s' is missing", name);
	}
}

struct error *wire_check_request(struct json_object *request, enum protocol_request *which)
{
	struct json_object *version = json_object_object_get(request, "version");
	struct json_object *name = json_object_object_get(request, "request");
	TRY(check_member("version", version, 'n'));
	if (json_object_get_int64(version) != PROTOCOL_VERSION)
		return error_new(ERROR_UNSUPPORTED,
				 "the request is in version %s of the protocol, and the daemon speaks %d; "
				 "end it with 'sonde daemon --stop' from its own release",
				 json_object_get_string(version), PROTOCOL_VERSION);
	TRY(check_member("request", name, 's'));
	for (*which = 0; *which < REQUEST_COUNT; (*which)++) {
		const char *known = protocol_request_names[*which];
		if (!strcmp(json_object_get_string(name), known))
			return error_prefix(check_members(request, request_members[*which]), "%s", known);
	}
	return error_new(ERROR_USAGE, "unknown request '%.100s'", json_object_get_string(name));
}

void put_text(struct json_object *object, const char *name, const char *text)
{
	json_object_object_add(object, name, text ? json_object_new_string(text) : NULL);
}

void put_number(struct json_object *object, const char *name, uint64_t number)
{
	json_object_object_add(object, name, json_object_new_uint64(number));
}

void put_flag(struct json_object *object, const char *name, bool flag)
{
	json_object_object_add(object, name, json_object_new_boolean(flag));
}

struct json_object *put_array(struct json_object *object, const char *name)
{
	struct json_object *array = json_object_new_array();
	json_object_object_add(object, name, array);
	return array;
}

struct json_object *add_object(struct json_object *array)
{
	struct json_object *object = json_object_new_object();
	json_object_array_add(array, object);
	return object;
}
