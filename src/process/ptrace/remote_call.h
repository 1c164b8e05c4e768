/* Makes a thread of the process run a system call or a function of the runtime, and then go on as it was. */
#pragma once

#include "process/ptrace/all_stop.h"

/* Stops one thread as `target->held`, unless one is held already. */
struct error *remote_begin(struct target *target);
/* Releases it, unless the target has `keeps_held`. */
void remote_end(struct target *target);

/* Runs `work` with one thread held and all others stopped. That is needed to open descriptors, whose numbers
 * another thread might count on, close, or pass to a child. `work` must not call remote_end(). */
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

/* Needs the runtime. `descriptor` is sent to the function if that asks for one. */
struct error *remote_call(struct target *target, enum remote_function function, const uint64_t arguments[3],
			  int descriptor, int64_t *result);

/* Points a thread that was stopped in a system call at code of the runtime's. Once it is released, it runs
 * that by itself, and then makes its call again. */
struct error *remote_send(const struct target *target, const struct tracee *thread, uint64_t pc);
/* Whether the thread has no seccomp filter but those that Sonde has checked. */
bool remote_has_common_sandbox(const struct target *target, pid_t tid);
