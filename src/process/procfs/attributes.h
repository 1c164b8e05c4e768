/* Tests a process's ids (pid, user and group) against those that a session has selected. */
#pragma once

#include <sys/types.h>

#include "model/selection.h"

/* Start with `{ .pid = pid, .tid = any_live_thread }`. The values are read when they are first needed. */
struct attributes {
	pid_t pid;
	pid_t tid;
	int64_t values[ATTRIBUTE_COUNT];
	bool are_known;
};

bool selection_takes(const struct selection *selection, struct attributes *attributes);
