/* The daemon as a process: there is at most one for each run folder. */
#pragma once

#include "base/error.h"
#include "resolve/scope.h"

struct daemon_options {
	bool stays_in_foreground;
	struct resolve_options resolve;
	const char *group; /* the tracing group, if it was named; for root only */
	/* Unless NULL, the daemon runs this once it takes requests, and before it is ready. An error ends it.
	 */
	struct error *(*prepare)(void *context);
	void *context;
};

/*
 * Returns when a daemon is ready; `was_running` says that it is not a new one. In the foreground, it returns
 * when the daemon has ended. Call it before any thread is started.
 */
struct error *daemon_start(const struct daemon_options *options, bool *was_running);
/* Returns when there is none. */
struct error *daemon_stop(void);
