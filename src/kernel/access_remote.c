/* Sends requests to tracefs to root's daemon, for a member of the tracing group. */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/lock.h"
#include "base/map.h"
#include "kernel/access_group.h"
#include "kernel/access_wire.h"

#define USUAL_SOCKET "/run/sonde-kernel.sock"

struct remote {
	pthread_mutex_t lock;
	int socket;
	char *group;
};

static const char *variable(const char *name)
{
	const char *value = secure_getenv(name);
	return value && *value ? value : NULL;
}

struct error *group_socket_address(struct sockaddr_un *address)
{
	const char *path = variable(GROUP_SOCKET_VARIABLE);
	const char *place = variable("SONDE_RUNDIR") ?: variable("SONDE_HOME");
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	size_t room = sizeof(address->sun_path);
	if (path && (path[0] != '/' || strlen(path) >= room))
		return error_new(ERROR_USAGE,
				 GROUP_SOCKET_VARIABLE
				 " is '%s'; make it an absolute path of under %zu bytes",
				 path, room);
	/* Members cannot enter root's run folder, so the socket has an abstract name. */
	if (place && !path)
		snprintf(address->sun_path + 1, room - 1, "sonde-kernel-%" PRIx64, hash_text(0, place));
	else
		snprintf(address->sun_path, room, "%s", path ?: USUAL_SOCKET);
	return NULL;
}

static struct error *no_daemon(const struct sockaddr_un *address)
{
	if (address->sun_path[0])
		return error_new(ERROR_NOT_FOUND, "'sudo sonde daemon' starts it");
	return error_new(ERROR_NOT_FOUND,
			 "none has your SONDE_HOME or SONDE_RUNDIR, and " GROUP_SOCKET_VARIABLE
			 "=" USUAL_SOCKET " names the system's");
}

static struct error *connect_to_root(int *connection)
{
	struct sockaddr_un address;
	TRY(group_socket_address(&address));
	scoped_close int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (line < 0)
		return error_system("cannot make a socket");
	TRY(access_set_timeout(line, SO_SNDTIMEO, ACCESS_SEND_TIMEOUT));
	TRY(access_set_timeout(line, SO_RCVTIMEO, ACCESS_GREETING_TIMEOUT));
	if (TEMP_FAILURE_RETRY(connect(line, (struct sockaddr *)&address, sizeof(address))))
		return errno == ENOENT || errno == ECONNREFUSED
			       ? no_daemon(&address)
			       : error_system("cannot reach root's daemon at %s",
					      group_socket_name(&address));
	struct ucred peer;
	if (getsockopt(line, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) || peer.uid)
		return error_new(ERROR_DENIED, "the daemon at %s is not root's; check " GROUP_SOCKET_VARIABLE,
				 group_socket_name(&address));
	*connection = take_descriptor(&line);
	return NULL;
}

static struct error *has_ended(void)
{
	return error_new(ERROR_NOT_READY, "root's daemon has ended, and with it this recording of the kernel "
					  "(after 'sudo sonde daemon', begin a new one)");
}

struct error *remote_check(const struct remote *remote)
{
	return poll(&(struct pollfd){ remote->socket, POLLRDHUP, 0 }, 1, 0) > 0 ? has_ended() : NULL;
}

static struct error *hang_up(const struct remote *remote, struct error *error)
{
	shutdown(remote->socket, SHUT_RDWR);
	if (error->kind != ERROR_GONE)
		return error_prefix(error, "no answer from root's daemon");
	error_destroy(error);
	return has_ended();
}

static struct error *read_answer(const struct remote *remote, struct access_message *answer)
{
	struct error *error = access_receive(remote->socket, ACCESS_ANSWER_LIMIT, answer);
	if (error)
		return hang_up(remote, error);
	if (!answer->kind)
		return NULL;
	error = error_new((enum error_kind)MIN(answer->kind - 1, (uint32_t)ERROR_SYSTEM), "%s", answer->text);
	error->number = (int)answer->number;
	return error;
}

struct error *remote_create(const char *group, struct remote **remote)
{
	scoped(remote_destroy_at) struct remote *made = xalloc(1, sizeof(*made));
	*made = (struct remote){ PTHREAD_MUTEX_INITIALIZER, -1, NULL };
	TRY(connect_to_root(&made->socket));
	scoped(access_message_deinit) struct access_message greeting = ACCESS_MESSAGE_EMPTY;
	TRY(read_answer(made, &greeting));
	TRY(access_set_timeout(made->socket, SO_RCVTIMEO, ACCESS_REQUEST_TIMEOUT));
	made->group = take(greeting.text);
	if (group && strcmp(group, made->group) != 0)
		return error_new(ERROR_DENIED,
				 "no permission to trace the kernel as the group '%s': root's daemon serves "
				 "'%s'; name that group, or none",
				 group, made->group);
	*remote = take(made);
	return NULL;
}

void remote_destroy(struct remote *remote)
{
	/* The daemon hangs up when it has removed everything. */
	char byte;
	if (remote->socket >= 0 && !shutdown(remote->socket, SHUT_WR))
		TEMP_FAILURE_RETRY(recv(remote->socket, &byte, 1, 0));
	scoped_close_at(&remote->socket);
	free(remote->group);
	free(remote);
}

const char *remote_group(const struct remote *remote)
{
	return remote->group;
}

struct error *remote_perform(struct remote *remote, const struct tracefs_request *request,
			     struct access_message *result)
{
	if (MAX(strlen(request->path), strlen(request->text)) > ACCESS_REQUEST_LIMIT)
		return error_new(ERROR_USAGE, "root's daemon takes %d bytes at most for one file of tracefs",
				 ACCESS_REQUEST_LIMIT);
	scoped_lock(&remote->lock);
	struct error *error = access_send(remote->socket, request);
	return error ? hang_up(remote, error) : read_answer(remote, result);
}
