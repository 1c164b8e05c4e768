/*
 * A socket is bound under a temporary name and then renamed, since programs remove one that refuses
 * connections. Root makes sockets in folders that other users can write to, and so trusts no name there.
 */
#include "session/programs/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/quantity.h"
#include "session/programs/registry_file.h"

#define BACKLOG 1024
#define OPEN_TO_ALL 0666

static char *root_socket_path(void)
{
	char folder[REGISTRY_FOLDER_SIZE];
	registry_folder(folder, 0);
	return xformat("%s" REGISTRY_ROOT_SOCKET, folder);
}

static bool is_in_place(const struct listener *listener)
{
	struct stat status;
	return !fstatat(listener->folder, listener->name, &status, AT_SYMLINK_NOFOLLOW) &&
	       status.st_ino == listener->inode;
}

void listener_touch(const struct listener *listener)
{
	if (is_in_place(listener))
		utimensat(listener->folder, listener->name, NULL, AT_SYMLINK_NOFOLLOW);
}

static void listener_deinit(struct listener *listener)
{
	if (listener->inode && is_in_place(listener))
		unlinkat(listener->folder, listener->name, 0);
	scoped_close_at(&listener->socket);
	scoped_close_at(&listener->folder);
	scoped_close_at(&listener->inotify);
	free(listener->name);
}

/* The folder's owner can put anything under that name meanwhile, so root changes only what it has checked. */
static bool hand_over(struct listener *listener, const char *name)
{
	struct stat status;
	scoped_close int file = openat(listener->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (file < 0 || fstat(file, &status) || !S_ISSOCK(status.st_mode) || status.st_uid != geteuid() ||
	    status.st_nlink != 1)
		return false;
	listener->inode = status.st_ino;
	if (listener->user == EVERY_USER)
		return !fchmodat(listener->folder, name, OPEN_TO_ALL, 0);
	return listener->user == geteuid() || !fchownat(file, "", listener->user, (gid_t)-1, AT_EMPTY_PATH);
}

/* Anybody can make a folder where root's socket belongs, and renaming does not replace that. */
static bool put_in_place(const struct listener *listener, const char *draft)
{
	if (!renameat(listener->folder, draft, listener->folder, listener->name))
		return true;
	if (errno != EISDIR ||
	    renameat2(listener->folder, draft, listener->folder, listener->name, RENAME_EXCHANGE))
		return false;
	unlinkat(listener->folder, draft, AT_REMOVEDIR);
	return true;
}

/* If this fails, a program that announces itself by file is found by a later scan. */
static void watch_folder(struct listener *listener)
{
	scoped_free char *path = xformat("/proc/self/fd/%d", listener->folder);
	listener->inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	if (listener->inotify >= 0)
		inotify_add_watch(listener->inotify, path, IN_ATTRIB);
}

static struct error *listen_at(struct listener *listener)
{
	bool is_for_all = listener->user == EVERY_USER;
	char path[REGISTRY_FOLDER_SIZE] = REGISTRY_PARENT;
	scoped_free char *unique = xformat("%d-%lx", getpid(), monotonic_now());
	scoped_free char *draft = xformat("sonde-new-%s", unique);
	scoped_free char *root_path = root_socket_path();
	if (!is_for_all)
		registry_folder(path, listener->user);
	listener->name = is_for_all ? xstrdup(path_base_name(root_path))
				    : xformat(REGISTRY_RECORDER_PREFIX "%s", unique);
	listener->folder = is_for_all ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
				      : registry_folder_open(listener->user, listener->user == geteuid());
	if (listener->folder < 0)
		return error_new(ERROR_DENIED,
				 "%s cannot be made, or is not a folder of user %d with mode 0700; remove "
				 "it, or set SONDE_RUNDIR",
				 path, (int)listener->user);
	if (!is_for_all)
		watch_folder(listener);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", listener->folder, draft);
	listener->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener->socket >= 0 && !bind(listener->socket, (struct sockaddr *)&address, sizeof(address)) &&
	    !listen(listener->socket, BACKLOG) && hand_over(listener, draft) && put_in_place(listener, draft))
		return NULL;
	struct error *error = error_system("cannot listen in %s", path);
	unlinkat(listener->folder, draft, 0);
	return error;
}

static struct listener *find(const listener_list *listeners, uid_t user)
{
	vec_for_each(listener, listeners) {
		if (listener->user == user)
			return listener;
	}
	return NULL;
}

struct error *listeners_ensure(listener_list *listeners, uid_t user)
{
	struct listener *old = find(listeners, user);
	if (old && is_in_place(old))
		return NULL;
	struct listener made = { .user = user, .socket = -1, .folder = -1, .inotify = -1 };
	struct error *error = listen_at(&made);
	if (error) {
		listener_deinit(&made);
	} else if (old) {
		listener_deinit(old);
		*old = made;
	} else {
		vec_push(listeners, made);
	}
	return error;
}

bool listener_of_root_answers(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct ucred peer;
	socklen_t size = sizeof(peer);
	scoped_free char *path = root_socket_path();
	/* A user's link there could lead to any socket of root's. */
	struct stat status;
	if (lstat(path, &status) || !S_ISSOCK(status.st_mode) || status.st_uid)
		return false;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	scoped_close int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	return line >= 0 && !connect(line, (struct sockaddr *)&address, sizeof(address)) &&
	       !getsockopt(line, SOL_SOCKET, SO_PEERCRED, &peer, &size) && !peer.uid;
}

void listeners_deinit(listener_list *listeners)
{
	char path[REGISTRY_FOLDER_SIZE];
	registry_folder(path, geteuid());
	/* The usual folder stays, but one for each SONDE_HOME that there ever was would pile up. */
	bool tidies = listeners->count && strcmp(strrchr(path, '-'), "-0") != 0;
	vec_for_each(listener, listeners)
		listener_deinit(listener);
	vec_deinit(listeners);
	if (tidies)
		rmdir(path);
}
