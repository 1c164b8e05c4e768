/* Inside libsonde-ctl: the handle, and one exchange with the daemon. */
#pragma once

#include "ctl/wire.h"

struct sonde_ctl {
	char *rundir;
	char *program; /* or NULL */
	bool never_start_daemon;
	enum sonde_ctl_domain domain;
	/* Of the last request. */
	char *message;
	struct json_object *reply;
	struct json_object *result; /* in the reply; NULL after a failure */
};

/* What sonde_set_tracing_group() was given, or NULL. The caller frees it. */
char *client_tracing_group(void);

/* Copies a caller's options, which may be NULL or of an older or newer size, to a zeroed struct of ours. */
struct error *client_copy_options(void *ours, size_t size, const void *theirs);
/* Fails a request that was never sent: keeps the error's message in the handle, and returns its code. */
enum sonde_ctl_code client_refuse(struct sonde_ctl *ctl, struct error *error);
/* Adds the version and the name to `request`, sends it on a connection of its own, and keeps the reply. */
enum sonde_ctl_code client_ask(struct sonde_ctl *ctl, enum protocol_request which,
			       struct json_object *request);
/* The same, but it leaves the connection to the caller to close, unless that is still -1. */
enum sonde_ctl_code client_converse(struct sonde_ctl *ctl, enum protocol_request which,
				    struct json_object *request, int *connection);

/* ERROR_NOT_FOUND if no daemon listens. One that is not this user's is refused. */
struct error *connect_to_daemon(const char *rundir, int *connection, pid_t *daemon);
/* Runs `sonde daemon` and waits for it. `program` may be NULL. */
struct error *start_daemon(const char *rundir, const char *program);
