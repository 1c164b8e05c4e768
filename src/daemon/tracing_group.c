/*
 * Anyone may connect, so that a refusal can name the group. Nothing is read from a connection until the
 * credentials that the kernel noted for it have passed.
 */
#include "daemon/tracing_group.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/lock.h"
#include "base/quantity.h"
#include "base/vec.h"
#include "kernel/access_group.h"
#include "kernel/access_wire.h"

#define CONNECTION_LIMIT 512
#define USER_CONNECTION_LIMIT 128
#define GROUP_ENTRY_LIMIT (64 << 20)

struct visitor {
	struct tracing_group *group;
	int socket;
	uid_t user;
};

struct tracing_group {
	char *name;
	struct sockaddr_un address;
	ino_t socket_inode; /* 0 until it is bound */
	int listener;
	int must_end;
	bool has_thread;
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t visitor_left;
	VEC(struct visitor *) visitors;
};

static struct error *find_group(const char *name, gid_t *id)
{
	struct group entry;
	struct group *found = NULL;
	for (size_t size = 4096; size <= GROUP_ENTRY_LIMIT; size *= 4) {
		scoped_free char *room = xalloc(size, 1);
		if (getgrnam_r(name, &entry, room, size, &found) != ERANGE)
			break;
	}
	if (!found)
		return error_new(ERROR_DENIED,
				 "there is no group '%s'; make it with 'sudo groupadd --system %s'", name,
				 name);
	*id = entry.gr_gid;
	return NULL;
}

struct error *tracing_group_check_name(const char *name)
{
	return find_group(name, &(gid_t){ 0 });
}

static bool has_further_group(int socket, gid_t id)
{
	socklen_t size = 0;
	getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
	scoped_free gid_t *ids = xalloc(size / sizeof(gid_t) + 1, sizeof(gid_t));
	if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, ids, &size))
		return false;
	for (size_t i = 0; i < size / sizeof(gid_t); i++) {
		if (ids[i] == id)
			return true;
	}
	return false;
}

/* The group is looked up each time, so that it may be made while the daemon runs. */
static struct error *check_member(const char *name, int socket, uid_t *user)
{
	struct ucred peer;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		return error_system("cannot tell who is asking");
	*user = peer.uid;
	gid_t id = 0;
	if (!peer.uid)
		return NULL;
	TRY(find_group(name, &id));
	if (peer.gid == id || has_further_group(socket, id))
		return NULL;
	return error_new(
		ERROR_DENIED,
		"this process is not in the group '%s'; use sudo, or run 'sudo usermod -aG %s $USER', "
		"end your own daemon if you have one, and log in again",
		name, name);
}

static void *visitor_main(void *argument)
{
	scoped_free struct visitor *visitor = argument;
	struct tracing_group *group = visitor->group;
	group_serve_member(visitor->socket, group->name, visitor->user, group->must_end);
	scoped_lock(&group->lock);
	size_t at = 0;
	while (group->visitors.items[at] != visitor)
		at++;
	group->visitors.items[at] = group->visitors.items[--group->visitors.count];
	close(visitor->socket);
	pthread_cond_broadcast(&group->visitor_left);
	return NULL;
}

static struct error *admit(struct tracing_group *group, int socket)
{
	scoped_free struct visitor *visitor = xalloc(1, sizeof(*visitor));
	*visitor = (struct visitor){ .group = group, .socket = socket };
	/* A member who takes no answer would keep a thread, and the answer's memory, for ever. */
	TRY(access_set_timeout(socket, SO_SNDTIMEO, ACCESS_SEND_TIMEOUT));
	TRY(error_prefix(check_member(group->name, socket, &visitor->user),
			 "no permission to trace the kernel"));
	scoped_lock(&group->lock);
	size_t own = 0;
	vec_for_each(other, &group->visitors)
		own += (*other)->user == visitor->user;
	if (own == USER_CONNECTION_LIMIT || group->visitors.count == CONNECTION_LIMIT)
		return error_new(
			ERROR_NOT_READY,
			"root's daemon serves %d kernel recordings at most, and %d for one user; end some",
			CONNECTION_LIMIT, USER_CONNECTION_LIMIT);
	pthread_t thread;
	errno = pthread_create(&thread, NULL, visitor_main, visitor);
	if (errno)
		return error_system("root's daemon cannot start a thread");
	pthread_detach(thread);
	vec_push(&group->visitors, take(visitor));
	return NULL;
}

static void *listener_main(void *argument)
{
	struct tracing_group *group = argument;
	for (;;) {
		struct pollfd watched[] = { { group->must_end, POLLIN, 0 }, { group->listener, POLLIN, 0 } };
		poll(watched, COUNT_OF(watched), -1);
		if (watched[0].revents)
			return NULL;
		int socket = accept4(group->listener, NULL, NULL, SOCK_CLOEXEC);
		if (socket < 0) {
			/* The connection goes on waiting, and would keep this thread spinning. */
			sleep_for(100 * MILLISECOND);
			continue;
		}
		scoped_error struct error *refusal = admit(group, socket);
		if (refusal) {
			error_drop(access_answer(socket, refusal, NULL));
			close(socket);
		}
	}
}

/* 0 unless a socket is there. */
static ino_t inode_of_socket(const struct tracing_group *group)
{
	struct stat status;
	return !lstat(group->address.sun_path, &status) && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static struct error *listen_for_members(struct tracing_group *group)
{
	const struct sockaddr *address = (const struct sockaddr *)&group->address;
	const char *path = group_socket_name(&group->address);
	scoped_close int trial = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (!connect(trial, address, sizeof(group->address)) || errno == EAGAIN)
		return error_new(ERROR_USAGE, "another daemon serves the tracing group at %s", path);
	if (inode_of_socket(group))
		unlink(path);
	group->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* The mode comes with the file: by the time of a chmod(), the name might be another file's. */
	mode_t mask = umask(0111);
	bool is_bound = group->listener >= 0 && !bind(group->listener, address, sizeof(group->address));
	umask(mask);
	if (!is_bound || listen(group->listener, SOMAXCONN))
		return error_system("cannot listen on %s", path);
	group->socket_inode = inode_of_socket(group);
	return NULL;
}

struct error *tracing_group_open(const char *name, struct tracing_group **group)
{
	scoped(tracing_group_close_at) struct tracing_group *made = xalloc(1, sizeof(*made));
	*made = (struct tracing_group){ .name = xstrdup(name),
					.listener = -1,
					.must_end = eventfd(0, EFD_CLOEXEC),
					.lock = PTHREAD_MUTEX_INITIALIZER,
					.visitor_left = PTHREAD_COND_INITIALIZER };
	TRY(group_socket_address(&made->address));
	TRY(listen_for_members(made));
	if (made->must_end < 0 || (errno = pthread_create(&made->thread, NULL, listener_main, made)))
		return error_system("cannot start a thread");
	made->has_thread = true;
	*group = take(made);
	return NULL;
}

static void dismiss_all(struct tracing_group *group)
{
	scoped_lock(&group->lock);
	vec_for_each(visitor, &group->visitors)
		shutdown((*visitor)->socket, SHUT_RDWR);
	while (group->visitors.count)
		pthread_cond_wait(&group->visitor_left, &group->lock);
}

void tracing_group_close(struct tracing_group *group)
{
	if (group->socket_inode && inode_of_socket(group) == group->socket_inode)
		unlink(group->address.sun_path);
	if (group->has_thread) {
		eventfd_write(group->must_end, 1);
		pthread_join(group->thread, NULL);
	}
	scoped_close_at(&group->listener);
	dismiss_all(group);
	scoped_close_at(&group->must_end);
	vec_deinit(&group->visitors);
	free(group->name);
	free(group);
}
