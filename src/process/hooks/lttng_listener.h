/*
 * LTTng-UST starts one or two threads in each process, which wait for a session daemon and obey it. They are
 * the threads on which the library itself switches events on, so an idle one may do that for Sonde.
 */
#pragma once

#include "process/ptrace/target.h"

enum listener_outcome {
	LISTENER_SENT,
	LISTENER_BUSY,
	LISTENER_SANDBOXED,
	LISTENER_MISSING,
};

/* Sends an idle listener to the runtime's code at `pc`, and does not wait. It then goes back by itself. */
enum listener_outcome lttng_listener_send(struct target *target, uint64_t pc);
/* Why the work has not been done, after that outcome. */
const char *lttng_listener_explain(enum listener_outcome outcome);
