/* The run folder, where a user's daemon has its socket. */
#pragma once

#include <sys/un.h>

#include "base/error.h"

#define RUNDIR_SOCKET "daemon.sock"

/*
 * $SONDE_RUNDIR; else $SONDE_HOME/.sonde/run; else /run/sonde for root and /tmp/sonde-UID for others, which
 * are the same in every login, cron job and service. Absolute, and not yet made. The caller frees it.
 */
char *rundir_path(void);
/*
 * Opens the folder, which is first made, with mode 0700, if `creates`; else a missing one is ERROR_NOT_FOUND.
 * One that is another user's, or that others can write to, is refused with ERROR_DENIED.
 */
struct error *rundir_open(const char *path, bool creates, int *folder);
/* The socket's address, however long the path is. It holds while `folder`, from rundir_open(), stays open. */
struct error *rundir_socket_address(const char *path, int folder, struct sockaddr_un *address);
