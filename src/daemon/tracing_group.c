/*
 * Lets the members of the tracing group use tracefs through root's daemon. Anyone may connect, so that a
 * refusal can name the group, but nothing is read from a connection until the credentials that the kernel
 * noted for it have passed. What a member may then ask for is in kernel/access_member.c.
 */
#include "daemon/tracing_group.h"

#include <errno.h>
#include <grp.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "daemon/server.h"
#include "kernel/access_group.h"
#include "kernel/access_wire.h"

#define CONNECTION_LIMIT 512
#define USER_CONNECTION_LIMIT 128
#define GROUP_ENTRY_LIMIT (64 << 20)

struct tracing_group {
	char *name;
	struct sockaddr_un address;
	ino_t socket_inode; /* 0 until it is bound */
	struct server server;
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

static struct error *admit(struct connection *member)
{
	struct server *server = member->server;
	const struct tracing_group *group = server->owner;
	/* A member who takes no answer would keep a thread, and the answer's memory, for ever. */
	TRY(access_set_timeout(member->socket, SO_SNDTIMEO, ACCESS_SEND_TIMEOUT));
	TRY(error_prefix(check_member(group->name, member->socket, &member->user),
			 "no permission to trace the kernel"));
	scoped_lock(&server->lock);
	size_t own = 0;
	vec_for_each(other, &server->connections)
		own += (*other)->user == member->user;
	if (own == USER_CONNECTION_LIMIT || server->connections.count == CONNECTION_LIMIT)
		return error_new(
			ERROR_NOT_READY,
			"root's daemon serves %d kernel recordings at most, and %d for one user; end some",
			CONNECTION_LIMIT, USER_CONNECTION_LIMIT);
	return NULL;
}

static void send_refusal(int socket, struct error *error)
{
	error_drop(access_answer(socket, error, NULL));
	error_destroy(error);
}

static void serve(struct connection *member)
{
	const struct tracing_group *group = member->server->owner;
	group_serve_member(member->socket, group->name, member->user, member->server->must_end);
}

static const struct service group_service = { "root's daemon", admit, send_refusal, serve, SHUT_RDWR };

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
	scoped_close int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* The mode comes with the file: by the time of a chmod(), the name might be another file's. */
	mode_t mask = umask(0111);
	bool is_bound = listener >= 0 && !bind(listener, address, sizeof(group->address));
	umask(mask);
	if (!is_bound || listen(listener, SOMAXCONN))
		return error_system("cannot listen on %s", path);
	group->socket_inode = inode_of_socket(group);
	return server_start(&group->server, &group_service, group, take_descriptor(&listener));
}

struct error *tracing_group_open(const char *name, struct tracing_group **group)
{
	scoped(tracing_group_close_at) struct tracing_group *made = xalloc(1, sizeof(*made));
	made->name = xstrdup(name);
	TRY(group_socket_address(&made->address));
	TRY(listen_for_members(made));
	*group = take(made);
	return NULL;
}

void tracing_group_close(struct tracing_group *group)
{
	if (group->socket_inode && inode_of_socket(group) == group->socket_inode)
		unlink(group->address.sun_path);
	server_deinit(&group->server);
	free(group->name);
	free(group);
}
