#include "session/timebase.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "base/quantity.h"

#define SAMPLE_PERIOD_MS 250
/* A smaller error is left alone, so that a steady clock needs few segments. */
#define TOLERANCE (20 * MICROSECOND)
/* A larger error, where the trace is behind, is made up in one jump. Any other is spread over some time. */
#define LARGEST_SLEW MILLISECOND
#define SHORTEST_CATCH_UP SECOND
/* The kernel slews by a tenth at most. A rate that is further off comes of a suspend, and is ignored. */
#define WILDEST_RATE_SHARE 8
/* Two measured rates count as the same if they differ by less than one part in so many. */
#define SAME_RATE_SHARE 1000000
#define SEGMENT_LIMIT 65536

/* Ticks before the first segment get its line, as far back as that stays above 0. */
static struct time_segment extended_back(struct time_segment first, uint64_t tick)
{
	unsigned __int128 span = (unsigned __int128)(first.start - tick) * first.scale >> 32;
	if (span >= first.time)
		return (struct time_segment){ tick, tick + 1, 0, first.scale };
	return (struct time_segment){ tick, first.start, first.time - (uint64_t)span, first.scale };
}

static struct time_segment find(const struct timebase *timebase, uint64_t tick)
{
	const struct time_segment *segments = timebase->segments.items;
	size_t low = 0;
	for (size_t high = timebase->segments.count; high - low > 1;) {
		size_t middle = low + (high - low) / 2;
		*(segments[middle].start <= tick ? &low : &high) = middle;
	}
	return tick < segments->start ? extended_back(*segments, tick) : segments[low];
}

struct time_segment timebase_segment(struct timebase *timebase, uint64_t tick)
{
	if (!timebase)
		return (struct time_segment){ 0, UINT64_MAX, 0, (uint64_t)1 << 32 };
	scoped_lock(&timebase->lock);
	return find(timebase, tick);
}

uint64_t timebase_convert(struct timebase *timebase, uint64_t tick)
{
	return timebase_convert_near(timebase, &(struct time_segment){ 0 }, tick);
}

struct time_lead timebase_lead(struct timebase *timebase)
{
	if (!timebase)
		return (struct time_lead){ 0 };
	scoped_lock(&timebase->lock);
	return timebase->lead;
}

/* Replaces whatever was planned from `start` on. */
static void append(struct timebase *timebase, uint64_t start, uint64_t time, uint64_t scale)
{
	__auto_type segments = &timebase->segments;
	while (segments->count && vec_last(segments)->start >= start)
		segments->count--;
	if (segments->count)
		vec_last(segments)->end = start;
	if (segments->count == SEGMENT_LIMIT)
		vec_remove_if(segment, segments, segment < segments->items + SEGMENT_LIMIT / 2);
	vec_push(segments, (struct time_segment){ start, UINT64_MAX, time, scale });
}

void timebase_init(struct timebase *timebase, struct trace_clock clock, struct clock_sample first)
{
	*timebase = (struct timebase){ .lock = PTHREAD_MUTEX_INITIALIZER,
				       .epoch = first.wall - first.monotonic,
				       .nominal_scale = trace_clock_scale(clock),
				       .previous = first,
				       .corrected = first,
				       .clock = clock,
				       .must_end = -1 };
	append(timebase, first.tick, first.monotonic, timebase->nominal_scale);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return MAX(a, b) - MIN(a, b);
}

/* CLOCK_MONOTONIC is slewed just as the time of day is, but is never set. */
static uint64_t scale_between(struct clock_sample from, struct clock_sample to)
{
	return (uint64_t)(((unsigned __int128)(to.monotonic - from.monotonic) << 32) / (to.tick - from.tick));
}

/* The rate of the last moments, but measured over a longer time if it has not changed. */
static uint64_t present_scale(const struct timebase *timebase, struct clock_sample sample)
{
	uint64_t recent = scale_between(timebase->previous, sample);
	uint64_t steady = scale_between(timebase->corrected, sample);
	if (sample.monotonic - timebase->previous.monotonic < SAMPLE_PERIOD_MS * MILLISECOND / 8 ||
	    distance(recent, timebase->nominal_scale) > timebase->nominal_scale / WILDEST_RATE_SHARE)
		return vec_last(&timebase->segments)->scale;
	return distance(recent, steady) < recent / SAME_RATE_SHARE ? steady : recent;
}

/* How far the time of day is ahead of the last segment, which may not have begun yet. */
static int64_t error_of_plan(const struct timebase *timebase, struct clock_sample sample)
{
	const struct time_segment *last = vec_last(&timebase->segments);
	int64_t span = (int64_t)((__int128)(int64_t)(sample.tick - last->start) * last->scale >> 32);
	return (int64_t)(sample.wall - timebase->epoch - last->time) - span;
}

/* Where the time of day was set back, the trace's time runs at half speed until the two meet. */
static void correct(struct timebase *timebase, struct clock_sample sample)
{
	uint64_t scale = present_scale(timebase, sample);
	struct time_segment present = find(timebase, sample.tick);
	uint64_t time = time_segment_convert(&present, sample.tick);
	int64_t error = (int64_t)(sample.wall - timebase->epoch - time);
	timebase->corrected = sample;
	if (error > (int64_t)LARGEST_SLEW)
		return append(timebase, sample.tick, time + (uint64_t)error, scale);
	uint64_t span = MAX(SHORTEST_CATCH_UP, 2 * (uint64_t)llabs(error));
	uint64_t ticks = (uint64_t)(((unsigned __int128)span << 32) / scale);
	if (error < -(int64_t)LARGEST_SLEW)
		timebase->lead = (struct time_lead){ sample.tick, sample.tick + ticks, (uint64_t)-error };
	append(timebase, sample.tick, time, (uint64_t)(((unsigned __int128)(span + error) << 32) / ticks));
	append(timebase, sample.tick + ticks,
	       time_segment_convert(vec_last(&timebase->segments), sample.tick + ticks), scale);
}

void timebase_observe(struct timebase *timebase, struct clock_sample sample)
{
	if (sample.tick <= timebase->previous.tick)
		return;
	if ((uint64_t)llabs(error_of_plan(timebase, sample)) > TOLERANCE)
		correct(timebase, sample);
	timebase->previous = sample;
}

static void *follow(void *argument)
{
	struct timebase *timebase = argument;
	/* This timer never expires. The kernel cancels it when the time of day is set. */
	scoped_close int setting = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC);
	struct pollfd watched[] = { { timebase->must_end, POLLIN, 0 }, { setting, POLLIN, POLLIN } };
	while (!watched[0].revents) {
		if (watched[1].revents)
			timerfd_settime(setting, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
					&(struct itimerspec){ .it_value.tv_sec = UINT32_MAX }, NULL);
		poll(watched, COUNT_OF(watched), SAMPLE_PERIOD_MS);
		scoped_lock(&timebase->lock);
		timebase_observe(timebase, clock_sample(timebase->clock.is_counter));
	}
	return NULL;
}

struct error *timebase_follow(struct timebase *timebase)
{
	scoped_close int must_end = timebase->must_end = eventfd(0, EFD_CLOEXEC);
	if (must_end < 0 || (errno = pthread_create(&timebase->thread, NULL, follow, timebase))) {
		timebase->must_end = -1;
		return error_system("cannot start a thread");
	}
	must_end = -1;
	return NULL;
}

void timebase_deinit(struct timebase *timebase)
{
	if (timebase->segments.count && timebase->must_end >= 0) {
		eventfd_write(timebase->must_end, 1);
		pthread_join(timebase->thread, NULL);
		close(timebase->must_end);
	}
	vec_deinit(&timebase->segments);
}
