/*
 * Serves the control protocol to the daemon's clients. A client may keep its connection for as long as it
 * likes, but has little time within a message. When every place is taken, the client that has kept the daemon
 * waiting longest is evicted, so that idle clients cannot lock others out.
 */
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/quantity.h"
#include "daemon/call.h"
#include "daemon/server.h"

#define CLIENT_LIMIT 256

/* Waits for the next request, and gives who sent it. False if the client has left. */
static bool await_sender(int socket, struct ucred *sender)
{
	while (poll(&(struct pollfd){ socket, POLLIN, 0 }, 1, -1) < 0 && errno == EINTR)
		continue;
	char byte;
	/* There is no room for descriptors, so the kernel installs none. */
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(*sender))];
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	if (recvmsg(socket, &message, MSG_PEEK) <= 0)
		return false;
	const struct cmsghdr *header = CMSG_FIRSTHDR(&message);
	if (!header || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_CREDENTIALS)
		return false;
	memcpy(sender, CMSG_DATA(header), sizeof(*sender));
	return true;
}

/* The sender need not be who connected: it may have inherited the socket, or dropped its rights since. */
static struct error *check_rights(int socket, const struct ucred *sender)
{
	struct ucred opener;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &opener, &(socklen_t){ sizeof(opener) }))
		return error_system("cannot tell who is asking");
	uid_t user = opener.uid != geteuid() ? opener.uid : sender->uid;
	if (user != geteuid())
		return refuse(DENIED, "this daemon serves user %u only, and you are user %u; use your own",
			      geteuid(), user);
	return NULL;
}

/* Returns whether the connection can go on. */
static bool serve_request(struct connection *client)
{
	struct ucred sender;
	if (!await_sender(client->socket, &sender))
		return false;
	scoped_json struct json_object *request = NULL;
	scoped_json struct json_object *result = json_object_new_object();
	struct error *error = check_rights(client->socket, &sender);
	if (!error)
		error = wire_receive(client->socket, PROTOCOL_REQUEST_LIMIT, &request);
	struct call call = { .daemon = client->server->owner,
			     .socket = client->socket,
			     .peer = sender.pid,
			     .request = request,
			     .result = result };
	if (error) {
		call_answer(&call, error);
		return false;
	}
	client->waiting_since = 0;
	error = call_dispatch(&call);
	client->waiting_since = monotonic_now();
	if (!call.is_answered)
		return call_answer(&call, error);
	error_report(error);
	return true;
}

/* Closing with bytes unread would reset the connection, before the client has read its refusal. */
static void discard_input(int socket)
{
	char bytes[4096];
	shutdown(socket, SHUT_WR);
	for (size_t left = (size_t)4 * PROTOCOL_REQUEST_LIMIT / sizeof(bytes); left; left--) {
		if (recv(socket, bytes, sizeof(bytes), 0) <= 0)
			break;
	}
}

static void serve(struct connection *client)
{
	while (serve_request(client))
		continue;
	discard_input(client->socket);
	/* Reading debug information takes much memory for a moment, which is given back here. */
	malloc_trim(0);
}

static bool make_room(struct server *server)
{
	size_t count = 0;
	struct connection *slowest = NULL;
	uint64_t earliest = UINT64_MAX;
	scoped_lock(&server->lock);
	vec_for_each(client, &server->connections) {
		uint64_t since = (*client)->is_evicted ? 0 : (*client)->waiting_since;
		count += !(*client)->is_evicted;
		if (since && since < earliest) {
			slowest = *client;
			earliest = since;
		}
	}
	if (count < CLIENT_LIMIT)
		return true;
	if (!slowest || server->connections.count >= (size_t)2 * CLIENT_LIMIT)
		return false;
	slowest->is_evicted = true;
	shutdown(slowest->socket, SHUT_RDWR);
	return true;
}

static struct error *admit(struct connection *client)
{
	struct timeval timeout = { .tv_sec = SERVER_TIMEOUT_SECONDS };
	setsockopt(client->socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
	setsockopt(client->socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
	if (!make_room(client->server))
		return refuse(SYSTEM, "the daemon is at work for %d clients; try again", CLIENT_LIMIT);
	return NULL;
}

static void send_refusal(int socket, struct error *error)
{
	call_answer(&(struct call){ .socket = socket }, error);
}

const struct service control_service = { "the daemon", admit, send_refusal, serve, SHUT_RD };
