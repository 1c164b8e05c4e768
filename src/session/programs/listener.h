/* The sockets at which starting programs announce themselves. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

/* In place of a user id, this means root's socket for all users. */
#define EVERY_USER ((uid_t)-1)

struct listener {
	uid_t user;
	int socket;
	int folder;
	int inotify; /* an inotify descriptor that watches the folder, or -1 */
	char *name;
	ino_t inode;
};

typedef VEC(struct listener) listener_list;

/* Listens in the user's folder, unless a socket of the list is still in place there. */
struct error *listeners_ensure(listener_list *listeners, uid_t user);
/* Tells programs that gave up waiting at this socket that it answers again. */
void listener_touch(const struct listener *listener);
/* Whether root's socket is served, by this process or another. */
bool listener_of_root_answers(void);
/* Removes the sockets too. */
void listeners_deinit(listener_list *listeners);
