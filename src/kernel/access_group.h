/* The tracing group, whose members reach tracefs through root's daemon. */
#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

#define TRACING_GROUP "tracing"
#define GROUP_SOCKET_VARIABLE "SONDE_KERNEL_SOCKET"

/* $SONDE_KERNEL_SOCKET; else an abstract name made from SONDE_RUNDIR or SONDE_HOME; else the system's. */
struct error *group_socket_address(struct sockaddr_un *address);

static inline const char *group_socket_name(const struct sockaddr_un *address)
{
	return address->sun_path + !address->sun_path[0];
}

/* From now on, this process uses root's daemon only if that serves this group. Call it before any thread. */
void group_choose(const char *name);
/* Returns that group, or NULL, in which case any group that admits this process will do. */
const char *group_chosen(void);
/* Why kernel_access_create() would fail, had that group been chosen. */
struct error *group_check(const char *name_or_null);

/*
 * In root's daemon: performs one admitted member's requests until the connection ends, and then removes what
 * they made. Once `must_end` is readable, it no longer waits for the member to close its descriptors.
 */
void group_serve_member(int socket, const char *group, uid_t user, int must_end);
