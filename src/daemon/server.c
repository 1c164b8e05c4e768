#include "daemon/server.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/quantity.h"

static void *serve_connection(void *argument)
{
	scoped_free struct connection *connection = argument;
	struct server *server = connection->server;
	server->service->serve(connection);
	scoped_lock(&server->lock);
	vec_remove_if(each, &server->connections, *each == connection);
	close(connection->socket);
	pthread_cond_broadcast(&server->connection_ended);
	return NULL;
}

static struct error *add_connection(struct server *server, int socket)
{
	scoped_free struct connection *connection = xalloc(1, sizeof(*connection));
	*connection = (struct connection){ server, socket, .waiting_since = monotonic_now() };
	TRY(server->service->admit(connection));
	scoped_lock(&server->lock);
	pthread_t thread;
	errno = pthread_create(&thread, NULL, serve_connection, connection);
	if (errno)
		return error_system("%s cannot start a thread", server->service->name);
	pthread_detach(thread);
	vec_push(&server->connections, take(connection));
	return NULL;
}

static void *accept_connections(void *argument)
{
	struct server *server = argument;
	for (;;) {
		struct pollfd watched[] = { { server->must_end, POLLIN, 0 },
					    { server->listener, POLLIN, 0 } };
		poll(watched, COUNT_OF(watched), -1);
		if (watched[0].revents)
			return NULL;
		int socket = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
		/* Out of descriptors, the connection stays pending, and would keep this thread spinning. */
		if (socket < 0 && errno != EAGAIN)
			sleep_for(100 * MILLISECOND);
		struct error *refusal = socket < 0 ? NULL : add_connection(server, socket);
		if (refusal) {
			server->service->send_refusal(socket, refusal);
			close(socket);
		}
	}
}

struct error *server_start(struct server *server, const struct service *service, void *owner, int listener)
{
	*server = (struct server){ service,
				   owner,
				   listener,
				   eventfd(0, EFD_CLOEXEC),
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .connection_ended = PTHREAD_COND_INITIALIZER };
	if (server->must_end < 0 ||
	    (errno = pthread_create(&server->thread, NULL, accept_connections, server)))
		return error_system("cannot start a thread");
	server->has_thread = true;
	return NULL;
}

void server_stop(struct server *server)
{
	eventfd_write(server->must_end, 1);
	if (server->has_thread)
		pthread_join(server->thread, NULL);
	server->has_thread = false;
	scoped_close_at(&(int){ take_descriptor(&server->listener) });
}

void server_deinit(struct server *server)
{
	if (!server->service)
		return;
	server_stop(server);
	scoped_lock(&server->lock);
	for (int how = server->service->first_shutdown; server->connections.count; how = SHUT_RDWR) {
		struct timespec deadline =
			timespec_from_ns(monotonic_now() + SERVER_TIMEOUT_SECONDS * SECOND);
		vec_for_each(connection, &server->connections)
			shutdown((*connection)->socket, how);
		while (server->connections.count &&
		       !pthread_cond_clockwait(&server->connection_ended, &server->lock, CLOCK_MONOTONIC,
					       &deadline))
			continue;
	}
	vec_deinit(&server->connections);
	scoped_close_at(&server->must_end);
}
