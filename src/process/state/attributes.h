/* Tests a process against a selection: its ids (pid, user and group), and the services that it belongs to. */
#pragma once

#include "model/selection.h"
#include "process/state/process_set.h"

/* Start with `{ .pid = pid, .tid = any_live_thread }`. The values are read when they are first needed. */
struct attributes {
	pid_t pid;
	pid_t tid;
	int64_t values[ATTRIBUTE_COUNT];
	bool are_known;
	/* The last answers, by the sets' marks, since many rules in a row ask the same. */
	uint32_t marks[SELECTION_SERVICES];
	bool is_member[SELECTION_SERVICES];
};

bool selection_takes(const struct selection *selection, struct attributes *attributes);
/* Replaces the list with the processes that are selected now. */
void selection_list(const struct selection *selection, pid_list *pids);
