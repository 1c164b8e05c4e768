/* The open calls of each thread. When they take too much memory, the threads longest silent are forgotten. */
#pragma once

#include "analyze/report/cover.h"
#include "analyze/report/functions.h"

struct thread_function {
	const struct report_function *function;
	size_t open;
	size_t abandoned; /* calls that were taken off the stack, and whose exit may yet come */
	struct cover
		cover; /* covers this function's calls alone; has stretches only if there are no entries */
};

struct thread {
	uint64_t key;
	const struct ctf_trace *trace; /* of its first event */
	int64_t pid, tid;
	int64_t last_time;
	int64_t known_since; /* calls that ended earlier may have been forgotten */
	size_t size;
	VEC(struct open_call) stack;
	struct buffer store;
	struct cover cover;
	struct thread_function *last_function;
	struct map functions;
};

#define RECENT_THREAD_COUNT 256

struct recent_thread {
	const struct ctf_trace *trace;
	int64_t pid;
	int64_t tid;
	struct thread *thread;
};

/* A zeroed one is empty. */
struct threads {
	VEC(struct thread *) all;
	struct map by_key;
	size_t size;
	int64_t forgotten_until;
	struct recent_thread recent[RECENT_THREAD_COUNT]; /* by the low bits of their ids */
};

void threads_deinit(struct threads *threads);
struct thread *threads_switch(struct threads *threads, const struct ctf_event *event);
struct thread_function *thread_find_function(struct threads *threads, struct thread *thread,
					     const struct report_function *function);
/* Accounts for memory that the thread took. */
void thread_grew(struct threads *threads, struct thread *thread, size_t size);

/* The event's thread, if it was seen lately; else NULL. */
static inline struct thread *threads_recent(const struct threads *threads, const struct ctf_event *event)
{
	const struct recent_thread *known = &threads->recent[(uint64_t)event->tid % RECENT_THREAD_COUNT];
	return event->tid == known->tid && event->pid == known->pid && event->trace == known->trace
		       ? known->thread
		       : NULL;
}

static inline struct thread *threads_find(struct threads *threads, const struct ctf_event *event)
{
	struct thread *thread = threads_recent(threads, event);
	if (!thread)
		thread = threads_switch(threads, event);
	thread->last_time = event->time;
	return thread;
}

static inline struct thread_function *thread_function(struct threads *threads, struct thread *thread,
						      const struct report_function *function)
{
	return thread->last_function && thread->last_function->function == function
		       ? thread->last_function
		       : thread_find_function(threads, thread, function);
}
