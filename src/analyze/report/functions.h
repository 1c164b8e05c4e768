/* Which events enter and leave functions, and what is known of each function. */
#pragma once

#include "analyze/report/groups.h"
#include "ctf/call_names.h"

/* An entry event this long before its call's start is unusual, though a preemption can cause it. */
#define USUAL_DELAY 2000

struct report_function {
	const char *name;
	size_t number; /* from 0, in the order of their first events */
	bool is_system_call;
	const char *count_note; /* that of its events, or NULL; set by report_rank() */
	uint64_t unfinished;	/* entries that no exit has followed */
	uint64_t unwound;
	uint64_t abandoned; /* calls that are no longer open, and whose late exit may still come */
	struct groups groups;
	struct timing timing;
};

/* A call whose entry was seen. */
struct open_call {
	struct report_function *function;
	int64_t time;	    /* of the entry event */
	int64_t next_began; /* the earliest later call of its function that was abandoned; or INT64_MAX */

	struct thread_function *own;
	uint64_t covered; /* the totals of the thread's cover and of the function's, at the entry */
	uint64_t own_covered;
	uint32_t saved; /* where its fields are, in the thread's store */
	int32_t cpu;
	bool has_fields;
	bool is_selected;
	bool is_ambiguous; /* after unwinding, an exit that finds it may belong to another call */
};

/* What the events of one class mean for calls. */
struct call_role {
	struct report_function *function; /* or NULL */
	bool is_entry;
	bool has_numbers_only;
	bool is_usual_exit; /* follow_exit() may take its fast path */
	bool has_entries;   /* the trace declares an entry event for the function */
	int duration;	    /* the positions of duration_ns and end among an exit's fields, or -1 */
	int end;
	struct ctf_event_class *twin; /* the function's other event, or NULL; it may not be laid out yet */
};

/* A zeroed one is empty. */
struct functions {
	struct arena arena;
	VEC(struct report_function *) all;
	struct map by_name;
	struct map declared;	      /* the traces and names of all classes */
	VEC(size_t) classes_examined; /* in each trace */
};

void functions_deinit(struct functions *functions);
struct call_role functions_role(struct functions *functions, const struct ctf_event *event);
