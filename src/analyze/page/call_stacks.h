/* What a page shows of a trace's backtraces: two flame graphs, and the frames of single calls and events. */
#pragma once

#include "analyze/backtraces.h"
#include "analyze/page/flame.h"
#include "analyze/report/report.h"

/* A zeroed one is empty. */
struct call_stacks {
	struct flame by_hits, by_time;
	struct map covers;    /* by thread: its ended calls that had a backtrace */
	struct buffer listed; /* as the elements of a JSON array */
	struct map numbers;   /* from the hash of a listed backtrace to its number */
};

void call_stacks_deinit(struct call_stacks *stacks);
/* The first backtrace among these fields or contexts, which may be NULL; or NULL. */
const struct ctf_value *backtrace_among(const struct ctf_value *scope);

void call_stacks_add_event(struct call_stacks *stacks, const struct ctf_event *event,
			   const struct backtrace *backtrace);
void call_stacks_add_call(struct call_stacks *stacks, const struct report_call *call,
			  const struct backtrace *backtrace);
/* Lists each backtrace once. Returns its number, counted from 1, or 0 if there is no more room. */
uint32_t call_stacks_list(struct call_stacks *stacks, const struct backtrace *backtrace, struct names *names);
/* As members of the JSON object that web/flame.js reads. */
void call_stacks_print(struct call_stacks *stacks, struct names *names, struct buffer *out);
