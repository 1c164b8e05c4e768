/* The hits of one event, function or span. */
#pragma once

#include "analyze/report/groups.h"

struct stat_table {
	const char *name;
	const char *count_note; /* why its count is approximate, or NULL */
	struct groups groups;

	bool is_span;
	uint64_t unstarted; /* ends that found no open span */
	uint64_t unended;   /* spans whose key was used again before they ended */
	uint64_t untracked; /* starts that had no key, or for which there was no room */
};
