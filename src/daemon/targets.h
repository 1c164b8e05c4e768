/* The processes that a rule or a channel is limited to: by --pid, or by cgroups. */
#pragma once

#include "base/text.h"
#include "daemon/id_list.h"
#include "model/selection.h"
#include "process/state/process_set.h"

struct call;

/* A zeroed one takes every process. */
struct targets {
	struct id_list pids;
	bool has_no_children;
	string_list cgroups;	     /* their folders */
	struct process_set *service; /* NULL if it takes every process, or the pids alone */
};

struct error *targets_read(const struct call *call, struct targets *targets);
void targets_deinit(struct targets *targets);
/* Warns of the pids that have ended, and fails if all have. */
struct error *targets_check_alive(struct call *call, const struct targets *targets);

bool targets_are_limited(const struct targets *targets);
bool targets_equal(const struct targets *targets, const struct targets *other);
/* Narrows a selection down to them. `pids` holds those that it names, and is narrowed too. */
void targets_narrow(const struct targets *targets, struct selection *selection, struct id_list *pids);
