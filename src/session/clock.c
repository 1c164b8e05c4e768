#include "session/clock.h"

#include <string.h>
#include <time.h>

#include "base/file.h"
#include "base/quantity.h"
#include "runtime/machine.h"

/* Two samples are each good to some 10 ns, so this gives the rate to a few parts in a million. */
#define SHORTEST_MEASUREMENT (5 * MILLISECOND)
#define TRIES 20

char *clock_source(void)
{
	char *name = file_first_line("/sys/devices/system/clocksource/clocksource0/current_clocksource");
	return name ? name : xstrdup("unknown");
}

bool clock_uses_counter(void)
{
	scoped_free char *source = clock_source();
	return !strcmp(source, MACHINE_CLOCK_SOURCE);
}

/* Reads `own` and a clock of the system at one instant, by keeping the quickest of several tries. */
static void read_together(uint64_t (*own)(void), clockid_t system, uint64_t *own_value, uint64_t *nanoseconds)
{
	uint64_t shortest = UINT64_MAX;
	for (int i = 0; i < TRIES; i++) {
		struct timespec now;
		uint64_t before = own();
		clock_gettime(system, &now);
		uint64_t taken = own() - before;
		if (i && taken >= shortest)
			continue;
		shortest = taken;
		*own_value = before + taken / 2;
		*nanoseconds = (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
	}
}

struct clock_sample clock_sample(bool is_counter)
{
	struct clock_sample sample;
	uint64_t monotonic = 0;
	sample.tick = sample.monotonic = monotonic_now();
	if (is_counter)
		read_together(machine_counter, CLOCK_MONOTONIC, &sample.tick, &sample.monotonic);
	read_together(monotonic_now, CLOCK_REALTIME, &monotonic, &sample.wall);
	sample.wall -= monotonic - sample.monotonic;
	return sample;
}

void clock_measure(struct clock_sample begun, struct trace_clock *clock)
{
	clock->frequency = SECOND;
	if (!clock->is_counter)
		return;
	uint64_t elapsed = monotonic_now() - begun.monotonic;
	if (elapsed < SHORTEST_MEASUREMENT)
		sleep_for(SHORTEST_MEASUREMENT - elapsed);
	struct clock_sample now = clock_sample(true);
	clock->frequency = (uint64_t)((unsigned __int128)(now.tick - begun.tick) * SECOND /
				      (now.monotonic - begun.monotonic));
}

uint64_t clock_read(struct trace_clock clock)
{
	return clock.is_counter ? machine_counter() : monotonic_now();
}
