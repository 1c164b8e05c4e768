/*
 * counts (one | two | event) COUNT: runs a loop whose keys take 64 values, and prints the
 * nanoseconds that it took, and those of the thread's CPU time. `one` calls take(), and `two` does so on two
 * threads, and prints the longer times.
 */
#include <pthread.h>
#include <sonde/tracepoint.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEYS 64

SONDE_EVENT(bench, take, SONDE_LEVEL_INFO, SONDE_ARGS(long, key), SONDE_INTEGER(long, key, key));

struct worker {
	const char *loop;
	long count;
	uint64_t elapsed;
	uint64_t busy;
};

static __thread volatile long total;
static char *paths[KEYS];

__attribute__((noipa)) long take(long key, const char *path)
{
	total = key;
	return key + (path != NULL);
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	unsigned long count = (unsigned long)worker->count;
	uint64_t start = read_clock(CLOCK_MONOTONIC);
	uint64_t busy = read_clock(CLOCK_THREAD_CPUTIME_ID);
	if (!strcmp(worker->loop, "event")) {
		for (unsigned long i = 0; i < count; i++) {
			sonde_trace(bench, take, (long)(i % KEYS));
			total = (long)i;
		}
	} else {
		for (unsigned long i = 0; i < count; i++)
			take((long)(i % KEYS), paths[i % KEYS]);
	}
	worker->elapsed = read_clock(CLOCK_MONOTONIC) - start;
	worker->busy = read_clock(CLOCK_THREAD_CPUTIME_ID) - busy;
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	for (int i = 0; i < KEYS; i++) {
		paths[i] = malloc(32);
		snprintf(paths[i], 32, "/shop/item/%04d", i);
	}
	struct worker first = { argv[1], atol(argv[2]), 0, 0 };
	struct worker second = first;
	pthread_t thread;
	int has_two = !strcmp(argv[1], "two");
	if (has_two)
		pthread_create(&thread, NULL, work, &second);
	work(&first);
	if (has_two)
		pthread_join(thread, NULL);
	printf("%lu %lu\n", first.elapsed > second.elapsed ? first.elapsed : second.elapsed,
	       first.busy > second.busy ? first.busy : second.busy);
	return 0;
}
