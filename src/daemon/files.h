/* The run folder, and the daemon's files in it. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct daemon_files {
	char *path;
	int folder;
	int lock; /* whoever has it locked is the daemon */
	ino_t socket_inode;
};

#define DAEMON_FILES_CLOSED     \
	{                       \
		NULL, -1, -1, 0 \
	}

/* Fails as rundir_open() does. */
struct error *daemon_files_open(struct daemon_files *files, bool creates);
void daemon_files_deinit(struct daemon_files *files);
/* Takes the lock and sets `*connection` to -1, or else connects to the daemon that has the lock. */
struct error *daemon_files_claim(struct daemon_files *files, int *connection);

/* The rest is for the holder of the lock. */
struct error *daemon_files_open_log(const struct daemon_files *files, int *log);
struct error *daemon_files_listen(struct daemon_files *files, int *listener);
/* Whether the lock and the socket are still where clients and other daemons look for them. */
bool daemon_files_is_intact(const struct daemon_files *files);
void daemon_files_remove_socket(const struct daemon_files *files);
