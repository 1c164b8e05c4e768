/*
 * Preloaded, this makes the system's clocks run slow by DRIFT_PPM from the time DRIFT_SINCE on, which is by
 * CLOCK_MONOTONIC in nanoseconds. It also adds to the time of day the nanoseconds that the size of the file
 * DRIFT_STEP gives.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#define SECOND 1000000000

static int (*real_clock)(clockid_t, struct timespec *);

static int64_t real_time(clockid_t clock)
{
	struct timespec now;
	if (!real_clock)
		*(void **)&real_clock = dlsym(RTLD_NEXT, "clock_gettime");
	real_clock(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	struct stat step = { 0 };
	if (clock == CLOCK_REALTIME)
		stat(getenv("DRIFT_STEP"), &step);
	int64_t time = real_time(clock) + step.st_size;
	int64_t elapsed = real_time(CLOCK_MONOTONIC) - atoll(getenv("DRIFT_SINCE"));
	if ((clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && elapsed > 0)
		time -= elapsed / 1000 * atoll(getenv("DRIFT_PPM")) / 1000;
	*now = (struct timespec){ time / SECOND, time % SECOND };
	return 0;
}
