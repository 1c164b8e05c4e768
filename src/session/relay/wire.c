#include "session/relay/wire.h"

#include <endian.h>
#include <inttypes.h>

#define CODE_SUCCESS 10

static const char *const purposes[] = {
	[RELAY_ADD_STREAM] = "create a stream's file",
	[RELAY_CREATE_SESSION] = "create the session's folder",
	[RELAY_CLOSE_STREAM] = "close a stream",
	[RELAY_DATA_PENDING] = "say what has arrived",
	[RELAY_QUIESCENT] = "take the metadata",
	[RELAY_INDEX] = "index a packet",
	[RELAY_STREAMS_SENT] = "offer streams to viewers",
	[RELAY_ROTATE_STREAMS] = "end streams",
	[RELAY_CREATE_CHUNK] = "begin a trace chunk",
	[RELAY_CLOSE_CHUNK] = "end a trace chunk",
	[RELAY_GET_CONFIGURATION] = "tell its configuration",
};

/* A relay answers with a number only. These are the ones that it uses. */
static const char *name_of_code(uint64_t code)
{
	switch (code) {
	case 11:
		return "unknown error";
	case 25:
		return "fatal error";
	case 26:
		return "not enough memory";
	case 97:
		return "invalid parameter";
	case 152:
		return "protocol error";
	case 153:
		return "cannot create a file";
	default:
		return "unlisted error";
	}
}

static uint64_t read_number(struct cursor *cursor, size_t size)
{
	return be64toh(cursor_unsigned(cursor, size)) >> (64 - 8 * size);
}

static struct error *not_a_relay(void)
{
	return error_new(ERROR_DAMAGED, "its answer is not in lttng-relayd's protocol; check the ports");
}

static struct error *read_version(struct cursor *cursor, struct relay_reply *reply)
{
	uint64_t major = read_number(cursor, 4);
	reply->value = read_number(cursor, 4);
	if (cursor->failed || (major == RELAY_MAJOR && reply->value >= RELAY_OLDEST_MINOR))
		return NULL;
	if (major > UINT8_MAX || reply->value > UINT8_MAX)
		return not_a_relay();
	return error_new(ERROR_UNSUPPORTED,
			 "it speaks version %" PRIu64 ".%" PRIu64 "; run lttng-relayd %d.%d or a later %d.x",
			 major, reply->value, RELAY_MAJOR, RELAY_OLDEST_MINOR, RELAY_MAJOR);
}

static struct error *read_path(struct cursor *cursor, struct relay_reply *reply)
{
	uint64_t size = read_number(cursor, 4);
	if (cursor->failed)
		return NULL;
	if (!size || size > RELAY_PATH_LIMIT)
		return not_a_relay();
	const uint8_t *bytes = cursor_take(cursor, size);
	if (bytes && bytes[size - 1])
		return not_a_relay();
	reply->path = (const char *)bytes;
	return NULL;
}

struct error *relay_reply_read(enum relay_command command, struct cursor *cursor, struct relay_reply *reply)
{
	*reply = (struct relay_reply){ 0 };
	if (command == RELAY_VERSION)
		return read_version(cursor, reply);
	if (command == RELAY_ADD_STREAM || command == RELAY_CREATE_SESSION)
		reply->value = read_number(cursor, 8);
	uint64_t code = read_number(cursor, 4);
	if (cursor->failed)
		return NULL;
	if (command == RELAY_DATA_PENDING ? code > 1 : code != CODE_SUCCESS)
		return error_new(
			ERROR_SYSTEM, "it refused to %s, with code %" PRId32 " (%s); its log says why",
			command < COUNT_OF(purposes) && purposes[command] ? purposes[command] : "obey",
			(int32_t)code, name_of_code(code));
	if (command == RELAY_DATA_PENDING)
		reply->value = code;
	if (command == RELAY_GET_CONFIGURATION)
		reply->value = read_number(cursor, 8);
	return command == RELAY_CREATE_SESSION || command == RELAY_CLOSE_CHUNK ? read_path(cursor, reply)
									       : NULL;
}

void relay_put(struct buffer *out, uint64_t number, size_t size)
{
	uint64_t turned = htobe64(number);
	buffer_append(out, (const uint8_t *)&turned + sizeof(turned) - size, size);
}

void relay_put_text(struct buffer *out, const char *text)
{
	buffer_append(out, text, strlen(text) + 1);
}

void relay_put_command(struct buffer *out, enum relay_command command, const struct buffer *body)
{
	relay_put(out, 0, 8); /* unused */
	relay_put(out, body->size, 8);
	relay_put(out, command, 4);
	relay_put(out, 0, 4); /* the command's version */
	if (body->size)
		buffer_append(out, body->bytes, body->size);
}

void relay_put_data_header(struct buffer *out, uint64_t handle, uint64_t sequence, size_t size)
{
	relay_put(out, 0, 8); /* unused */
	relay_put(out, handle, 8);
	relay_put(out, sequence, 8);
	relay_put(out, size, 4);
	relay_put(out, 0, 4); /* padding that the relay would add */
}
