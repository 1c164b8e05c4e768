/* What a report holds. For this folder only. */
#pragma once

#include "analyze/class_table.h"
#include "analyze/report/fields.h"
#include "analyze/report/report.h"
#include "analyze/report/threads.h"

#define TOP_VALUE_COUNT 10

struct report_event {
	const char *name;
	uint64_t count;
	const char *count_note; /* or NULL */
	struct fields fields;
	struct groups groups;
};

struct report_loss {
	const char *host; /* or NULL */
	int64_t cpu;
	uint64_t count;
	int64_t first;
	int64_t last;
};

struct recent_class {
	const struct ctf_event_class *class;
	const struct class_note *note;
	struct batch *batch;
};

struct report {
	int64_t start;
	int64_t begin;
	int64_t first; /* the times of events, selected or not; `first` is later while there are none */
	int64_t last;
	struct report_flaws flaws;
	VEC(struct report_loss) losses;
	bool lacks_threads; /* some calls could not be timed, because their events have no thread id */

	struct symbols *symbols; /* which printing uses too, though it changes nothing else */
	struct class_table classes;
	VEC(struct report_event *) events;
	struct map events_by_name;
	VEC(const struct class_note *) batched;
	int64_t tally_budget;
	bool ignores_values;
	struct functions functions;
	struct threads threads;
	struct grouping grouping;
	struct group_store event_store;
	struct group_store function_store;
	struct report_observer observer;
	struct recent_class recent[4096]; /* a cache of the classes that have a batch, by address */
};

void follow_entry(struct report *report, const struct call_role *role, const struct ctf_event *event,
		  bool is_selected);
void follow_exit(struct report *report, const struct call_role *role, const struct ctf_event *event,
		 bool is_selected);

/* What was selected, the largest first. */
struct ranking {
	VEC(const struct report_event *) events;
	VEC(const struct report_function *) functions;
	uint64_t event_count;
	uint64_t span; /* from the first event to the last */
};

/* Also counts what waits in batches. */
struct ranking report_rank(const struct report *report);
void ranking_deinit(struct ranking *ranking);

/* After any loss, times are approximate: the lost event may have been of a call inside the function. */
static inline bool report_is_approximate(const struct report *report, const struct timing *timing)
{
	return timing->is_approximate || report->flaws.lost || report->flaws.damage_count ||
	       report->flaws.gap_count;
}
