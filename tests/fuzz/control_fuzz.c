/*
 * What clients send to the daemon. The first byte says whether the rest is raw bytes for its socket, raw
 * bytes for the tracing group's, or requests, one a line. Its engine has no identity, and so looks for no
 * process.
 */
#include <sys/socket.h>

#include "daemon/sessions.h"
#include "fuzz.h"
#include "kernel/access_wire.h"

#define SMALL_BUFFERS 0x10000
#define FEW_BUFFERS 16

static struct daemon *the_daemon(void)
{
	static struct daemon daemon = { .lock = PTHREAD_MUTEX_INITIALIZER, .must_end = -1 };
	if (!daemon.engine) {
		daemon.resolve = *fuzz_scope(NULL).options;
		REQUIRE_OK(engine_create(&(struct probing_options){ .resolve = daemon.resolve },
					 &daemon.engine));
	}
	return &daemon;
}

/* Whether serving it would touch no other process, host or folder, and not the kernel. */
static bool is_harmless(const struct call *call, enum protocol_request which)
{
	static const char *const outward[] = { "url",		"data_url", "pids",	     "cgroups",
					       "all_processes", "domain",   "group",	     "output",
					       "snapshot",	"path",	    "debug_folders", "folder" };
	for (size_t i = 0; i < COUNT_OF(outward); i++) {
		if (call_has(call, outward[i]))
			return false;
	}
	/* A trigger's action could start a session, or write a snapshot anywhere. */
	const char *actions = call_text(call, "actions") ?: "";
	if (strstr(actions, "start-") || strstr(actions, "snapshot-"))
		return false;
	return which != REQUEST_run && which != REQUEST_list_tracepoints && which != REQUEST_start &&
	       (which != REQUEST_create || call_flag(call, "no_output")) &&
	       !strchr(call_text(call, "probe") ?: "", '/') &&
	       call_number(call, "subbuf_size") <= SMALL_BUFFERS &&
	       call_number(call, "num_subbuf") <= FEW_BUFFERS;
}

static bool serve(int socket)
{
	scoped_json struct json_object *request = NULL;
	scoped_json struct json_object *result = json_object_new_object();
	if (error_report(wire_receive(socket, PROTOCOL_REQUEST_LIMIT, &request)))
		return false;
	struct call call = { .daemon = the_daemon(), .socket = socket, .request = request, .result = result };
	enum protocol_request which;
	if (error_drop(wire_check_request(request, &which)) || is_harmless(&call, which))
		call_answer(&call, call_dispatch(&call));
	return true;
}

static bool serve_group(int socket)
{
	scoped(access_message_deinit) struct access_message message = ACCESS_MESSAGE_EMPTY;
	if (error_report(access_receive(socket, ACCESS_REQUEST_LIMIT, &message)))
		return false;
	for (enum tracefs_request_kind kind = TRACEFS_READ_INSTANCE; kind <= TRACEFS_OPEN; kind++)
		REQUIRE(error_drop(tracefs_check_path(kind, message.path)) ||
			(*message.path != '/' && !strstr(message.path, "/../")));
	return true;
}

static void frame_lines(struct cursor input, struct buffer *sent)
{
	while (cursor_left(&input)) {
		const uint8_t *end = memchr(input.at, '\n', cursor_left(&input)) ?: input.end;
		uint32_t size = (uint32_t)(end - input.at);
		buffer_append(sent, &size, sizeof(size));
		buffer_append(sent, cursor_take(&input, size), size);
		cursor_take(&input, 1);
	}
}

void fuzz(struct cursor input)
{
	uint64_t way = cursor_unsigned(&input, 1);
	scoped(buffer_deinit) struct buffer sent = { 0 };
	if (way > 1)
		frame_lines(input, &sent);
	else
		buffer_append(&sent, input.at, cursor_left(&input));
	int ends[2];
	REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	REQUIRE(file_write_all(ends[0], sent.bytes, sent.size));
	close(ends[0]);
	while (way == 1 ? serve_group(ends[1]) : serve(ends[1]))
		continue;
	close(ends[1]);
	sessions_destroy_all(the_daemon(), NULL);
	the_daemon()->is_closing = false;
}
