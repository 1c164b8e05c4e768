/*
 * A sampling profiler: a timer interrupts each stretch of work at some moment, and the handler unwinds. A
 * stack that does not reach the thread's start is counted. Debian's musl has no unwinder.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <unwind.h>

#include "blocking.h"

static atomic_ulong cut_stacks;

#ifdef __GLIBC__
#define LONGEST_DELAY_NS 150000

static __thread timer_t sample_timer;
static __thread void *thread_start; /* the return address of the thread's function */
static __thread volatile bool is_sampled;

static _Unwind_Reason_Code look_for_start(struct _Unwind_Context *context, void *is_whole)
{
	*(bool *)is_whole = _Unwind_GetIP(context) == (_Unwind_Ptr)thread_start;
	return *(bool *)is_whole ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void take_sample(int number)
{
	int saved = errno;
	bool is_whole = !is_sampled;
	if (is_sampled)
		_Unwind_Backtrace(look_for_start, &is_whole);
	cut_stacks += !is_whole;
	errno = saved;
}

static inline void profiler_join(void *start)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF };
	event._sigev_un._tid = gettid();
	thread_start = start;
	/* The unwinder's first use may allocate memory. */
	_Unwind_Backtrace(look_for_start, &(bool){ false });
	sigaction(SIGPROF, &(struct sigaction){ .sa_handler = take_sample, .sa_flags = SA_RESTART }, NULL);
	CHECK(!timer_create(CLOCK_MONOTONIC, &event, &sample_timer));
}

static inline void profiler_arm(void)
{
	static __thread unsigned seed;
	struct itimerspec once = { .it_value.tv_nsec = 1 + rand_r(&seed) % LONGEST_DELAY_NS };
	timer_settime(sample_timer, 0, &once, NULL);
	is_sampled = true;
}

static inline void profiler_disarm(void)
{
	is_sampled = false;
}
#else
#define profiler_join(start) (void)0
#define profiler_arm() (void)0
#define profiler_disarm() (void)0
#endif
