/* Every thread of a process, stopped for as long as its code is being changed. */
#pragma once

#include "base/map.h"
#include "process/ptrace/target.h"

struct all_stop {
	struct target *target;
	struct lazy_mapping more_stacks; /* the runtime's spare stacks beyond the first ones, if any */
	VEC(struct tracee) threads;	 /* one that has ended has no tid */
};

/* Stops all threads, runs `work`, and releases them at one instant. Gives ERROR_NOT_READY if now is a bad
 * moment. A thread that was held is released first, unless the target has `keeps_held`. */
struct error *all_stop_run(struct target *target,
			   struct error *(*work)(struct all_stop *stopped, void *context), void *context);
/* One of the stopped threads, to write code through. 0 if all have ended. */
pid_t all_stop_any_thread(const struct all_stop *stopped);
/* Changes program counters by a map from old to new: each thread's, and those in its signal frames. */
struct error *all_stop_move(struct all_stop *stopped, const struct map *moves);

enum presence {
	PRESENCE_NONE,
	PRESENCE_PASSING, /* in Sonde's code, or in a signal handler that has interrupted it */
	PRESENCE_BLOCKED, /* finishing a system call there, which may take any time */
};

/* Whether any thread is in Sonde's code. The answer is for the one that will stay there longest. */
enum presence all_stop_presence(struct all_stop *stopped);
/* Tells the runtime whether the C library made all these threads. Its hooks on clone() check later ones. */
struct error *all_stop_check_threads(struct all_stop *stopped);
