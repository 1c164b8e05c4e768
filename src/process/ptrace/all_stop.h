/* Every thread of a process, stopped for as long as its code is being changed. */
#pragma once

#include "base/map.h"
#include "process/ptrace/target.h"

struct all_stop {
	struct target *target;
	struct lazy_mapping more_stacks; /* the runtime's spare stacks beyond those in its home, if any */
	VEC(struct tracee) threads;	 /* one that has ended has no tid */
};

/*
 * Stops them all, takes the step, and lets them go at one instant. ERROR_NOT_READY if now is a bad moment. A
 * thread that was borrowed is let go first, unless the visit keeps it.
 */
struct error *all_stop_run(struct target *target,
			   struct error *(*work)(struct all_stop *stopped, void *context), void *context);
/* One of the stopped threads, to write code through. 0 if all have ended. */
pid_t all_stop_any_thread(const struct all_stop *stopped);
/* `moves` maps old addresses to new ones. It applies to each thread, and to the signal frames on its stack.
 */
struct error *all_stop_move(struct all_stop *stopped, const struct map *moves);

enum presence {
	PRESENCE_NONE,
	PRESENCE_PASSING, /* in Sonde's code, or in a signal handler that has interrupted it */
	PRESENCE_BLOCKED, /* finishing a system call there, which may take any time */
};

/* Of the thread that will stay longest in Sonde's code. */
enum presence all_stop_presence(struct all_stop *stopped);
/* Tells the runtime whether these threads are the C library's own. From then on its hooks keep watch. */
struct error *all_stop_check_threads(struct all_stop *stopped);
