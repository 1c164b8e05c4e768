/* Which processes a rule is for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum process_attribute {
	ATTRIBUTE_PID,	/* as Sonde sees it */
	ATTRIBUTE_VPID, /* as the process does */
	ATTRIBUTE_UID,
	ATTRIBUTE_VUID,
	ATTRIBUTE_GID,
	ATTRIBUTE_VGID,
	ATTRIBUTE_COUNT,
};

/* A zeroed set holds every value. */
struct id_set {
	bool is_limited;
	const int64_t *ids;
	size_t count;
};

/* One for a rule, and one for its channel. */
#define SELECTION_SERVICES 2

/*
 * A process is selected if each of its attributes is in the set for it, and it belongs to each of the
 * services. A zeroed selection takes all.
 */
struct selection {
	struct id_set sets[ATTRIBUTE_COUNT];
	struct process_set *services[SELECTION_SERVICES]; /* those that are NULL come last */
	/* Reach into any running process that has the probe's library, and not only those named by pid or
	 * vpid. */
	bool all_processes;
};

/* If so, a forked child is not selected, though its parent is. */
static inline bool selection_names_ids(const struct selection *selection)
{
	return selection->sets[ATTRIBUTE_PID].is_limited || selection->sets[ATTRIBUTE_VPID].is_limited;
}

static inline bool selection_names_processes(const struct selection *selection)
{
	return selection_names_ids(selection) || selection->services[0];
}

static inline bool id_set_has(const struct id_set *set, int64_t id)
{
	for (size_t i = 0; set->is_limited && i < set->count; i++) {
		if (set->ids[i] == id)
			return true;
	}
	return !set->is_limited;
}
