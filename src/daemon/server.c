/*
 * A client may keep its connection for as long as it likes, but has little time within a message. When all
 * places are taken, the client that has kept the daemon waiting longest gives up its own.
 */
#include "daemon/server.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/quantity.h"
#include "daemon/call.h"

#define CLIENT_LIMIT 256
#define PATIENCE_SECONDS 10

struct client {
	struct server *server;
	int socket;
	uint64_t waiting_since; /* 0 while the daemon works for it */
	bool is_dismissed;
};

struct server {
	struct daemon *daemon;
	pthread_mutex_t lock;
	pthread_cond_t client_left;
	VEC(struct client *) clients;
};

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

static void set_waiting(struct client *client, bool is_waiting)
{
	scoped_lock(&client->server->lock);
	client->waiting_since = is_waiting ? monotonic_now() : 0;
}

/* Returns whether the connection can go on. */
static bool serve_request(struct client *client)
{
	struct ucred sender;
	if (!await_sender(client->socket, &sender))
		return false;
	scoped_json struct json_object *request = NULL;
	scoped_json struct json_object *result = json_object_new_object();
	struct error *error = check_rights(client->socket, &sender);
	if (!error)
		error = wire_receive(client->socket, PROTOCOL_REQUEST_LIMIT, &request);
	struct call call = { .daemon = client->server->daemon,
			     .socket = client->socket,
			     .peer = sender.pid,
			     .request = request,
			     .result = result };
	if (error) {
		call_answer(&call, error);
		return false;
	}
	set_waiting(client, false);
	error = call_dispatch(&call);
	set_waiting(client, true);
	if (!call.is_answered)
		return call_answer(&call, error);
	error_report(error);
	return true;
}

/* Closing with bytes unread would reset the connection before the client has sent them all and looked for the
 * answer. */
static void discard_input(int socket)
{
	char bytes[4096];
	shutdown(socket, SHUT_WR);
	for (size_t left = (size_t)4 * PROTOCOL_REQUEST_LIMIT / sizeof(bytes); left; left--) {
		if (recv(socket, bytes, sizeof(bytes), 0) <= 0)
			break;
	}
}

static void remove_client(struct client *client)
{
	struct server *server = client->server;
	scoped_lock(&server->lock);
	size_t at = 0;
	while (server->clients.items[at] != client)
		at++;
	server->clients.items[at] = server->clients.items[--server->clients.count];
	close(client->socket);
	free(client);
	pthread_cond_broadcast(&server->client_left);
}

static void *client_main(void *argument)
{
	struct client *client = argument;
	while (serve_request(client))
		continue;
	discard_input(client->socket);
	/* Reading debug information takes much memory, for a moment. */
	malloc_trim(0);
	remove_client(client);
	return NULL;
}

static bool make_room(struct server *server)
{
	size_t count = 0;
	struct client *slowest = NULL;
	vec_for_each(each, &server->clients) {
		struct client *client = *each;
		if (client->is_dismissed)
			continue;
		count++;
		if (client->waiting_since && (!slowest || client->waiting_since < slowest->waiting_since))
			slowest = client;
	}
	if (count < CLIENT_LIMIT)
		return true;
	if (!slowest || server->clients.count >= (size_t)2 * CLIENT_LIMIT)
		return false;
	slowest->is_dismissed = true;
	shutdown(slowest->socket, SHUT_RDWR);
	return true;
}

static struct error *add_client(struct server *server, int socket)
{
	scoped_lock(&server->lock);
	if (!make_room(server))
		return refuse(SYSTEM, "the daemon is at work for %d clients; try again", CLIENT_LIMIT);
	scoped_free struct client *client = xalloc(1, sizeof(*client));
	*client = (struct client){ server, socket, monotonic_now(), false };
	pthread_t thread;
	errno = pthread_create(&thread, NULL, client_main, client);
	if (errno)
		return error_system("the daemon cannot start a thread");
	pthread_detach(thread);
	vec_push(&server->clients, take(client));
	return NULL;
}

struct server *server_create(struct daemon *daemon)
{
	struct server *server = xalloc(1, sizeof(*server));
	*server = (struct server){ daemon, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, { 0 } };
	return server;
}

void server_accept(struct server *server, int listener)
{
	int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	if (socket < 0) {
		/* The connection goes on waiting, and would keep the caller spinning. */
		if (errno != EAGAIN)
			sleep_for(100 * MILLISECOND);
		return;
	}
	struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
	setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	struct error *error = add_client(server, socket);
	if (error) {
		call_answer(&(struct call){ .socket = socket }, error);
		close(socket);
	}
}

static void dismiss_all(struct server *server)
{
	scoped_lock(&server->lock);
	/* An answer that is on its way still gets through, unless its client does not read. */
	for (int how = SHUT_RD; server->clients.count; how = SHUT_RDWR) {
		uint64_t end = monotonic_now() + PATIENCE_SECONDS * SECOND;
		struct timespec deadline = { (time_t)(end / SECOND), (long)(end % SECOND) };
		vec_for_each(client, &server->clients)
			shutdown((*client)->socket, how);
		while (server->clients.count && !pthread_cond_clockwait(&server->client_left, &server->lock,
									CLOCK_MONOTONIC, &deadline))
			continue;
	}
}

void server_destroy(struct server *server)
{
	dismiss_all(server);
	vec_deinit(&server->clients);
	free(server);
}
