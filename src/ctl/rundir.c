#include "ctl/rundir.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/file.h"

char *rundir_path(void)
{
	const char *rundir = secure_getenv("SONDE_RUNDIR");
	const char *home = secure_getenv("SONDE_HOME");
	if (rundir && *rundir)
		return path_absolute(rundir);
	if (home && *home) {
		scoped_free char *path = xformat("%s/.sonde/run", home);
		return path_absolute(path);
	}
	return geteuid() ? xformat("/tmp/sonde-%u", geteuid()) : xstrdup("/run/sonde");
}

static struct error *make_folder(const char *path)
{
	scoped_free char *parent = xstrndup(path, path_base_name(path) - path);
	if (*parent)
		TRY(file_make_folders(parent));
	return mkdir(path, 0700) && errno != EEXIST ? error_system("cannot make %s", path) : NULL;
}

struct error *rundir_open(const char *path, bool creates, int *folder)
{
	if (creates)
		TRY(make_folder(path));
	struct stat status;
	struct stat name;
	scoped_close int opened = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (opened < 0 || fstat(opened, &status) || lstat(path, &name))
		return error_system("cannot open the daemon's folder %s", path);
	if (status.st_uid != geteuid() || (name.st_uid != geteuid() && name.st_uid != 0))
		return error_new(ERROR_DENIED,
				 "%s is another user's; set SONDE_RUNDIR to a folder of your own", path);
	if (status.st_mode & (S_IWGRP | S_IWOTH))
		return error_new(ERROR_DENIED, "other users can write to %s; run 'chmod go-w' on it", path);
	*folder = take_descriptor(&opened);
	return NULL;
}

struct error *rundir_socket_address(const char *path, int folder, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	size_t room = sizeof(address->sun_path);
	if ((size_t)snprintf(address->sun_path, room, "%s/" RUNDIR_SOCKET, path) < room)
		return NULL;
	if (access("/proc/self/fd", F_OK))
		return error_new(ERROR_USAGE,
				 "%s is too long for a socket; set SONDE_RUNDIR to a shorter path", path);
	snprintf(address->sun_path, room, "/proc/self/fd/%d/" RUNDIR_SOCKET, folder);
	return NULL;
}
