/* Which events the user asked for. */
#pragma once

#include "analyze/filter.h"

/* A zeroed one selects all. An event must match one of the globs, one of the pids, and every filter. */
struct selection {
	VEC(const char *) globs;
	VEC(const char *) hosts; /* globs too */
	VEC(int64_t) pids;
	VEC(struct event_filter) filters;
	struct class_table classes;
};

void selection_deinit(struct selection *selection);
/* "4242" or "4242,4243". */
struct error *selection_add_pids(struct selection *selection, const char *text);
struct error *selection_add_filter(struct selection *selection, const char *text);
/* Refuses a filter that cannot apply to these traces, and warns of a glob that matches nothing in them. */
struct error *selection_check(const struct selection *selection, const struct ctf_reader *reader);

bool selection_has_host(const struct selection *selection, const struct ctf_trace *trace);

bool selection_has_name(const struct selection *selection, const char *name);

bool selection_test_source(struct selection *selection, const struct ctf_event *event);
bool selection_test_filters(struct selection *selection, const struct ctf_event *event);

/* A loss passes both tests: what was lost may have been wanted. */
static inline bool selection_has_source(struct selection *selection, const struct ctf_event *event)
{
	return !(selection->globs.count | selection->pids.count) || !event->class ||
	       selection_test_source(selection, event);
}

static inline bool selection_passes_filters(struct selection *selection, const struct ctf_event *event)
{
	return !selection->filters.count || !event->class || selection_test_filters(selection, event);
}
