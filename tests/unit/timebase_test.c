/* Runs the timebase through simulated days, in which the clocks drift, are slewed and are set. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/quantity.h"
#include "session/timebase.h"

#define PERIOD (250 * MILLISECOND)
#define SAMPLES_A_DAY (86400 * 4)
#define NOISE_NS 50

struct simulation {
	struct timebase timebase;
	struct clock_sample now;
	uint64_t ticks; /* in one period */
	int64_t slew;	/* in parts per million */
	unsigned seed;
	uint64_t converted;
};

/* The counter's rate was measured 5 parts in a million too high. */
static void begin(struct simulation *simulation, uint64_t frequency)
{
	*simulation = (struct simulation){ .now = { 1000 * frequency, 900 * SECOND, 1798000000 * SECOND },
					   .ticks = frequency / 4 };
	timebase_init(&simulation->timebase, (struct trace_clock){ true, frequency + frequency / 200000 },
		      simulation->now);
}

/* Lets one period pass, and returns how far off an event is that comes just before the next sample. */
static uint64_t pass(struct simulation *simulation)
{
	struct clock_sample *now = &simulation->now;
	uint64_t span = PERIOD + (uint64_t)((int64_t)PERIOD / 1000000 * simulation->slew);
	*now = (struct clock_sample){ now->tick + simulation->ticks, now->monotonic + span,
				      now->wall + span };
	uint64_t time = timebase_convert(&simulation->timebase, now->tick - 1);
	uint64_t noise = (uint64_t)rand_r(&simulation->seed) % NOISE_NS;
	timebase_observe(&simulation->timebase,
			 (struct clock_sample){ now->tick, now->monotonic + noise, now->wall + noise });
	assert_true(time > simulation->converted);
	assert_int_equal(timebase_convert(&simulation->timebase, now->tick - 1), time);
	assert_true(timebase_convert(&simulation->timebase, now->tick) >= time);
	simulation->converted = time;
	return (uint64_t)llabs((int64_t)(simulation->timebase.epoch + time - now->wall));
}

static uint64_t worst_of(struct simulation *simulation, size_t periods)
{
	uint64_t worst = 0;
	while (periods--) {
		uint64_t error = pass(simulation);
		worst = MAX(worst, error);
	}
	return worst;
}

static void a_steady_day_needs_few_segments(void **state)
{
	(void)state;
	static const uint64_t frequencies[] = { 25000000, SECOND, 2994376000 };
	for (size_t i = 0; i < COUNT_OF(frequencies); i++) {
		struct simulation simulation;
		begin(&simulation, frequencies[i]);
		assert_in_range(worst_of(&simulation, SAMPLES_A_DAY), 0, 25 * MICROSECOND);
		assert_in_range(simulation.timebase.segments.count, 2, 50);
		timebase_deinit(&simulation.timebase);
	}
}

/* Every 64 seconds, the slew changes to anything within the 500 parts in a million that ntpd uses. */
static void a_day_of_slewing_stays_within_a_millisecond(void **state)
{
	(void)state;
	struct simulation simulation;
	begin(&simulation, 2994376000);
	pass(&simulation);
	uint64_t early_tick = simulation.now.tick - 1, early_time = simulation.converted;
	for (size_t done = 0; done < SAMPLES_A_DAY; done += 256) {
		simulation.slew = rand_r(&simulation.seed) % 1001 - 500;
		assert_in_range(worst_of(&simulation, 256), 0, 300 * MICROSECOND);
	}
	assert_int_equal(timebase_convert(&simulation.timebase, early_tick), early_time);
	timebase_deinit(&simulation.timebase);
}

static void steps_are_followed_and_time_never_goes_back(void **state)
{
	(void)state;
	struct simulation simulation;
	begin(&simulation, 2994376000);
	worst_of(&simulation, 100);
	simulation.now.wall += 3600 * SECOND;
	pass(&simulation);
	assert_in_range(worst_of(&simulation, 100), 0, 25 * MICROSECOND);

	simulation.now.wall -= 10 * SECOND;
	assert_in_range(worst_of(&simulation, 4 * 20 + 1), 9 * SECOND, 11 * SECOND);
	assert_in_range(worst_of(&simulation, 100), 0, 25 * MICROSECOND);

	/* In a suspend the counter may go on, while CLOCK_MONOTONIC stands still. */
	simulation.now.tick += 1000 * simulation.ticks;
	simulation.now.wall += 1000 * PERIOD;
	assert_in_range(worst_of(&simulation, 100), 0, MILLISECOND);
	timebase_deinit(&simulation.timebase);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_steady_day_needs_few_segments),
		cmocka_unit_test(a_day_of_slewing_stays_within_a_millisecond),
		cmocka_unit_test(steps_are_followed_and_time_never_goes_back),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
