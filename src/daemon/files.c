#include "daemon/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "base/quantity.h"
#include "ctl/rundir.h"

#define LOCK_FILE "daemon.lock"
#define LOG_FILE "daemon.log"
#define LONGEST_OLD_LOG (1 << 20)
/* How long to wait for a daemon that is starting or ending, and may have processes to restore. */
#define TIMEOUT_SECONDS 120

struct error *daemon_files_open(struct daemon_files *files, bool creates)
{
	scoped_free char *path = rundir_path();
	TRY(rundir_open(path, creates, &files->folder));
	files->path = realpath(path, NULL);
	if (!files->path)
		return error_system("cannot find %s", path);
	files->lock = openat(files->folder, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	return files->lock < 0 ? error_system("cannot open %s/" LOCK_FILE, path) : NULL;
}

void daemon_files_deinit(struct daemon_files *files)
{
	scoped_close_at(&files->lock);
	scoped_close_at(&files->folder);
	free(files->path);
}

struct error *daemon_files_claim(struct daemon_files *files, int *connection)
{
	struct sockaddr_un address;
	TRY(rundir_socket_address(files->path, files->folder, &address));
	*connection = -1;
	for (uint64_t end = monotonic_now() + TIMEOUT_SECONDS * SECOND; monotonic_now() < end;) {
		if (!flock(files->lock, LOCK_EX | LOCK_NB))
			return NULL;
		if (errno != EWOULDBLOCK)
			return error_system("cannot lock %s/" LOCK_FILE, files->path);
		scoped_close int client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
		if (!connect(client, (struct sockaddr *)&address, sizeof(address))) {
			*connection = take_descriptor(&client);
			return NULL;
		}
		sleep_for(5 * MILLISECOND);
	}
	return error_new(ERROR_NOT_READY,
			 "a daemon holds %s/" LOCK_FILE
			 ", which has its pid, and does not answer; see " LOG_FILE " there",
			 files->path);
}

struct error *daemon_files_open_log(const struct daemon_files *files, int *log)
{
	struct stat status;
	if (!fstatat(files->folder, LOG_FILE, &status, 0) && status.st_size > LONGEST_OLD_LOG)
		renameat(files->folder, LOG_FILE, files->folder, LOG_FILE ".old");
	*log = openat(files->folder, LOG_FILE, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
	return *log < 0 ? error_system("cannot open %s/" LOG_FILE, files->path) : NULL;
}

/* Returns the file's inode, 0 if it is not there, and `otherwise` if that cannot be told. */
static ino_t inode_of(const struct daemon_files *files, const char *name, ino_t otherwise)
{
	struct stat status;
	scoped_free char *path = xformat("%s/%s", files->path, name);
	if (!lstat(path, &status))
		return status.st_ino;
	return errno == ENOENT || errno == ENOTDIR ? 0 : otherwise;
}

struct error *daemon_files_listen(struct daemon_files *files, int *listener)
{
	struct sockaddr_un address;
	TRY(rundir_socket_address(files->path, files->folder, &address));
	if (!ftruncate(files->lock, 0))
		dprintf(files->lock, "%d\n", getpid());
	unlinkat(files->folder, RUNDIR_SOCKET, 0);
	scoped_close int made = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (made < 0 || setsockopt(made, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) ||
	    bind(made, (struct sockaddr *)&address, sizeof(address)) ||
	    fchmodat(files->folder, RUNDIR_SOCKET, 0600, 0) || listen(made, SOMAXCONN))
		return error_system("cannot listen on %s/" RUNDIR_SOCKET, files->path);
	files->socket_inode = inode_of(files, RUNDIR_SOCKET, 0);
	*listener = take_descriptor(&made);
	return NULL;
}

bool daemon_files_is_intact(const struct daemon_files *files)
{
	struct stat lock;
	return !fstat(files->lock, &lock) && inode_of(files, LOCK_FILE, lock.st_ino) == lock.st_ino &&
	       inode_of(files, RUNDIR_SOCKET, files->socket_inode) == files->socket_inode;
}

void daemon_files_remove_socket(const struct daemon_files *files)
{
	if (inode_of(files, RUNDIR_SOCKET, 0) == files->socket_inode)
		unlinkat(files->folder, RUNDIR_SOCKET, 0);
}
