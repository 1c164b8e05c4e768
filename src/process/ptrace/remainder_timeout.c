/*
 * Waits that are given a relative timeout, which the kernel would start over after a stop. They are made
 * again with the time that is left. io_getevents() and io_uring_enter() can also end early, with too few
 * completions.
 */
#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/linux.h"
#include "base/quantity.h"
#include "process/procfs/open_file.h"
#include "process/ptrace/remainder.h"

/* Flags of io_uring_enter(), which older headers lack. */
#define URING_WAITS (1U << 0)
#define URING_HAS_EXTENSION (1U << 3)
#define URING_TIME_IS_ABSOLUTE (1U << 5)
#define URING_EXTENSION_IS_REGISTERED (1U << 6)

struct uring_extension {
	uint64_t others[2];
	uint64_t timeout;
};

static const struct timed_wait {
	int number;
	unsigned timeout; /* which argument */
	bool is_in_milliseconds;
} timed_waits[] = {
	{ MACHINE_SYS_epoll_wait, 3, true },
	{ SYS_epoll_pwait, 3, true },
	{ SYS_epoll_pwait2, 3, false },
	{ SYS_rt_sigtimedwait, 2, false },
	{ SYS_semtimedop, 3, false },
	{ SYS_io_getevents, 4, false },
	{ SYS_io_pgetevents, 4, false },
	{ SYS_io_uring_enter, 4, false },
	/* The kernel keeps the deadline of these by itself, unless Sonde has to avoid restart_syscall(). */
	{ MACHINE_SYS_poll, 2, true },
	{ SYS_nanosleep, 0, false },
	{ SYS_clock_nanosleep, 2, false },
	{ SYS_futex, 3, false },
};

static const struct timed_wait *find(int64_t number)
{
	for (size_t i = 0; i < COUNT_OF(timed_waits); i++) {
		if (timed_waits[i].number == number)
			return &timed_waits[i];
	}
	return NULL;
}

static bool has_too_few_completions(const struct stopped_call *call)
{
	const uint64_t *arguments = call->arguments;
	/* Its result counts submissions. If it has enough completions after all, it returns again at once. */
	if (call->number == SYS_io_uring_enter)
		return call->result == (uint32_t)arguments[1] && (uint32_t)arguments[2] &&
		       (arguments[3] & URING_WAITS);
	return (call->number == SYS_io_getevents || call->number == SYS_io_pgetevents) && call->result > 0 &&
	       call->result < (int64_t)arguments[1];
}

static bool has_timeout(const struct timed_wait *wait, const struct stopped_call *call)
{
	uint64_t timeout = call->arguments[wait->timeout];
	return wait->is_in_milliseconds ? (int)timeout > 0 : timeout != 0;
}

bool timed_wait_is_known(const struct stopped_call *call)
{
	const struct timed_wait *wait = find(call->number);
	return wait && ((call->result == RESTART_UNLESS_HANDLED && has_timeout(wait, call)) ||
			has_too_few_completions(call));
}

static bool counts_elapsed_time(const struct stopped_call *call)
{
	const uint64_t *arguments = call->arguments;
	clockid_t clock = (clockid_t)arguments[0];
	switch (call->number) {
	case SYS_clock_nanosleep:
		return !(arguments[1] & TIMER_ABSTIME) &&
		       (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME);
	case SYS_futex:
		return ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT;
	case SYS_io_uring_enter:
		return (arguments[3] & (URING_HAS_EXTENSION | URING_TIME_IS_ABSOLUTE |
					URING_EXTENSION_IS_REGISTERED)) == URING_HAS_EXTENSION;
	default:
		return true;
	}
}

/* Makes `*address` point to the time that is left. */
static void shorten_timespec(const struct target *target, uint64_t *address, struct remainder *remainder)
{
	struct timespec span;
	if (!*address || !target_read(target, *address, &span, sizeof(span)) || span.tv_sec < 0 ||
	    span.tv_sec > LONGEST_TIMEOUT_S)
		return;
	uint64_t timeout = (uint64_t)span.tv_sec * SECOND + (uint64_t)span.tv_nsec;
	*address = remainder_add_timespec(remainder, remainder_time_left(remainder, timeout));
}

static void shorten_milliseconds(uint64_t *argument, struct remainder *remainder)
{
	if ((int)*argument > 0)
		*argument = (remainder_time_left(remainder, (uint32_t)*argument * MILLISECOND) + MILLISECOND -
			     1) /
			    MILLISECOND;
}

static void shorten_extension(const struct target *target, uint64_t *address, struct remainder *remainder)
{
	struct uring_extension extension;
	if (!target_read(target, *address, &extension, sizeof(extension)))
		return;
	shorten_timespec(target, &extension.timeout, remainder);
	*address = remainder_add_data(remainder, &extension, sizeof(extension));
}

static void ask_for_the_rest(struct resume_call *resumed, uint64_t done)
{
	if (resumed->number == SYS_io_uring_enter) {
		resumed->arguments[1] = 0;
	} else {
		resumed->arguments[1] -= done;
		resumed->arguments[2] -= done;
		resumed->arguments[3] += done * sizeof(struct io_event);
	}
}

enum remainder_verdict timed_wait_remainder(const struct target *target, const struct stopped_call *call,
					    struct remainder *remainder)
{
	const struct timed_wait *wait = find(call->number);
	struct resume_call *resumed = remainder_add_call(remainder, call);
	uint64_t *timeout = &resumed->arguments[wait->timeout];
	if (wait->is_in_milliseconds)
		shorten_milliseconds(timeout, remainder);
	else if (counts_elapsed_time(call))
		(call->number == SYS_io_uring_enter ? shorten_extension : shorten_timespec)(target, timeout,
											    remainder);
	if (call->result < 0)
		return remainder->state.deadline ? REMAINDER_CALLS : REMAINDER_NONE;
	ask_for_the_rest(resumed, (uint64_t)call->result);
	return REMAINDER_CALLS;
}
