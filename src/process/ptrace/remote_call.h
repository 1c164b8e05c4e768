/* Makes one of a process's threads do something for Sonde, and then go on as it was. */
#pragma once

#include "process/ptrace/all_stop.h"

/* Stops one thread as `target->held`, unless one is held already. */
struct error *remote_begin(struct target *target);
/* Lets it go, unless the visit keeps it. */
void remote_end(struct target *target);

/*
 * Takes the step with one thread borrowed and all others stopped: for an errand that opens descriptors, whose
 * numbers another thread might count on, close, or pass to a child. The step must not call remote_end().
 */
struct error *remote_run_alone(struct target *target,
			       struct error *(*work)(struct target *target, void *context), void *context);
/* The same, where all threads are stopped already. */
struct error *remote_run_in(struct all_stop *stopped,
			    struct error *(*work)(struct target *target, void *context), void *context);

/* `result` is the kernel's: a negated errno on failure. */
struct error *remote_system_call(struct target *target, int64_t number, const uint64_t arguments[6],
				 int64_t *result);
#define REMOTE_SYSCALL(target, result, name, ...) \
	remote_system_call(target, SYS_##name, (const uint64_t[6]){ __VA_ARGS__ }, result)

/* `descriptor` is passed to the errand if it asks for one. Needs a home. */
struct error *remote_call(struct target *target, enum remote_function function, const uint64_t arguments[3],
			  int descriptor, int64_t *result);
