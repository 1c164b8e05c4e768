#include "session/relay/link.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/quantity.h"

#define READ_SIZE 4096
#define KEEPALIVE_SECONDS 30

static struct error *hung_up(void)
{
	return error_new(ERROR_GONE, "it closed the connection");
}

static struct error *await(const struct relay_link *link, int descriptor, short events)
{
	uint64_t deadline = monotonic_now() + link->timeout;
	for (uint64_t now; (now = monotonic_now()) < deadline;) {
		int count = poll(&(struct pollfd){ descriptor, events, 0 }, 1,
				 (int)((deadline - now) / MILLISECOND) + 1);
		if (count > 0)
			return NULL;
		if (count < 0 && errno != EINTR)
			return error_system("cannot wait for it");
	}
	return error_new(ERROR_NOT_READY, "it has not answered for %" PRIu64 " s", link->timeout / SECOND);
}

static void set_option(int descriptor, int level, int name, int value)
{
	setsockopt(descriptor, level, name, &value, sizeof(value));
}

static struct error *connect_to(const struct relay_link *link, struct addrinfo address, uint16_t port,
				int *connected)
{
	scoped_close int descriptor =
		socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* The port is at the same place in both families. */
	((struct sockaddr_in *)address.ai_addr)->sin_port = htons(port);
	if (descriptor < 0 ||
	    (connect(descriptor, address.ai_addr, address.ai_addrlen) && errno != EINPROGRESS))
		return error_system("cannot connect to port %u", port);
	TRY(error_prefix(await(link, descriptor, POLLOUT), "cannot connect to port %u", port));
	int problem = 0;
	getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &problem, &(socklen_t){ sizeof(problem) });
	errno = problem;
	if (problem)
		return error_system("cannot connect to port %u", port);
	set_option(descriptor, IPPROTO_TCP, TCP_NODELAY, true);
	set_option(descriptor, SOL_SOCKET, SO_KEEPALIVE, true);
	set_option(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
	set_option(descriptor, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_SECONDS);
	*connected = take_descriptor(&descriptor);
	return NULL;
}

DEFINE_SCOPED(struct addrinfo, freeaddrinfo)

struct error *link_open(struct relay_link *link, const struct relay_url *url)
{
	struct addrinfo wanted = { .ai_family = url->is_ipv6 ? AF_INET6 : AF_INET,
				   .ai_socktype = SOCK_STREAM };
	scoped(freeaddrinfo_at) struct addrinfo *found = NULL;
	int problem = getaddrinfo(url->host, NULL, &wanted, &found);
	if (problem)
		return error_new(ERROR_NOT_FOUND, "cannot find an IPv%d address for %s: %s",
				 url->is_ipv6 ? 6 : 4, url->host, gai_strerror(problem));
	for (const struct addrinfo *address = found;; address = address->ai_next) {
		scoped_error struct error *error =
			connect_to(link, *address, url->control_port, &link->control);
		if (!error)
			return connect_to(link, *address, url->data_port, &link->data);
		if (!address->ai_next)
			return take(error);
	}
}

void link_close(struct relay_link *link)
{
	scoped_close_at(&link->data);
	scoped_close_at(&link->control);
	link->control = link->data = -1;
	buffer_deinit(&link->body);
	buffer_deinit(&link->unsent);
	vec_deinit(&link->pending);
	free(take(link->path));
}

void link_note_progress(struct relay_link *link)
{
	__atomic_store_n(&link->moved, monotonic_now(), __ATOMIC_RELAXED);
}

static struct error *broken(void)
{
	return errno == EPIPE || errno == ECONNRESET ? hung_up() : error_system("the connection broke");
}

static struct error *send_all(struct relay_link *link, int descriptor, const uint8_t *bytes, size_t size,
			      int flags)
{
	while (size) {
		ssize_t sent = send(descriptor, bytes, size, flags | MSG_NOSIGNAL);
		if (sent < 0 && errno != EAGAIN && errno != EINTR)
			return broken();
		if (sent < 0) {
			TRY(await(link, descriptor, POLLOUT));
			continue;
		}
		if (descriptor == link->data)
			link_note_progress(link);
		bytes += sent;
		size -= (size_t)sent;
	}
	return NULL;
}

void link_ask(struct relay_link *link, enum relay_command command, uint64_t *answer)
{
	relay_put_command(&link->unsent, command, &link->body);
	link->body.size = 0;
	if (command != RELAY_METADATA)
		vec_push(&link->pending, (struct pending_reply){ command, answer });
}

static struct error *receive_more(const struct relay_link *link, struct buffer *received)
{
	/* The relay holds each reply back until the one before is acknowledged. */
	set_option(link->control, IPPROTO_TCP, TCP_QUICKACK, true);
	TRY(await(link, link->control, POLLIN));
	ssize_t size = recv(link->control, buffer_reserve(received, READ_SIZE), READ_SIZE, 0);
	if (size < 0)
		return errno == EAGAIN || errno == EINTR ? NULL : broken();
	received->size += (size_t)size;
	return size ? NULL : hung_up();
}

struct error *link_exchange(struct relay_link *link)
{
	TRY(send_all(link, link->control, link->unsent.bytes, link->unsent.size, 0));
	link->unsent.size = 0;
	scoped(buffer_deinit) struct buffer received = { 0 };
	size_t used = 0;
	for (size_t i = 0; i < link->pending.count;) {
		struct cursor cursor = cursor_over(received.bytes, received.size);
		struct relay_reply reply;
		cursor_take(&cursor, used);
		TRY(relay_reply_read(link->pending.items[i].command, &cursor, &reply));
		if (cursor.failed) {
			TRY(receive_more(link, &received));
			continue;
		}
		used = received.size - cursor_left(&cursor);
		if (link->pending.items[i].answer)
			*link->pending.items[i].answer = reply.value;
		if (reply.path) {
			free(link->path);
			link->path = xstrdup(reply.path);
		}
		i++;
	}
	link->pending.count = 0;
	return NULL;
}

struct error *link_send_packet(struct relay_link *link, uint64_t handle, uint64_t sequence,
			       const void *packet, size_t size)
{
	scoped(buffer_deinit) struct buffer header = { 0 };
	relay_put_data_header(&header, handle, sequence, size);
	TRY(send_all(link, link->data, header.bytes, header.size, MSG_MORE));
	return send_all(link, link->data, packet, size, 0);
}

struct error *link_idle(struct relay_link *link, int wake, int milliseconds)
{
	struct pollfd watched[] = { { wake, POLLIN, 0 },
				    { link->control, POLLIN, 0 },
				    { link->data, POLLIN, 0 } };
	poll(watched, COUNT_OF(watched), milliseconds);
	if (watched[0].revents)
		eventfd_read(wake, &(eventfd_t){ 0 });
	/* A relay says nothing unasked. */
	return watched[1].revents || watched[2].revents ? hung_up() : NULL;
}
