/*
 * hits (pair | call | floor | serve) COUNT: runs a loop, and prints the nanoseconds that it took.
 * hits (one | two) COUNT: runs the first loop on that many threads, and prints the longest time, and CPU
 * time. hits sustain MILLISECONDS: runs the first loop for that long, and prints the nanoseconds, and the
 * count. With -DWITH_LTTNG, pair() and serve() hold an LTTng-UST tracepoint.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <x86intrin.h>

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "pair_tracepoint.h"
#endif

#define RING_SIZE 65536
#define REQUESTS 1024
#define BATCH 10000

struct record {
	uint64_t time;
	int64_t first;
	int64_t second;
};

struct request {
	long size;
	char *name;
};

struct worker {
	long count;
	uint64_t elapsed;
	uint64_t busy;
};

struct record ring[RING_SIZE];
static __thread volatile long total;

__attribute__((noipa)) void pair(long first, long second)
{
#ifdef WITH_LTTNG
	lttng_ust_tracepoint(bench, pair, first, second);
#endif
	total = first + second;
}

__attribute__((noipa)) void serve(long id, const struct request *req)
{
#ifdef WITH_LTTNG
	lttng_ust_tracepoint(bench, serve, id, req->name);
#endif
	total = id + req->size;
}

__attribute__((noipa)) long call(long first)
{
	total = first;
	return first + 1;
}

/* The least that any tracer does: read the clock and store a record. */
__attribute__((noipa)) void floor_of_pair(long first, long second)
{
	ring[(unsigned long)first % RING_SIZE] = (struct record){ __rdtsc(), first, second };
	total = first + second;
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static uint64_t now(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	uint64_t start = now();
	for (long i = 0, count = worker->count; i < count; i++)
		pair(i, 3 * i);
	worker->elapsed = now() - start;
	worker->busy = read_clock(CLOCK_THREAD_CPUTIME_ID);
	return NULL;
}

static void run_threads(int thread_count, long count)
{
	struct worker workers[2] = { { count, 0, 0 }, { count, 0, 0 } };
	pthread_t threads[2];
	for (int i = 0; i < thread_count; i++)
		pthread_create(&threads[i], NULL, work, &workers[i]);
	for (int i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	printf("%lu %lu\n", workers[workers[1].elapsed > workers[0].elapsed].elapsed,
	       workers[workers[1].busy > workers[0].busy].busy);
}

static void sustain(long milliseconds)
{
	uint64_t start = now();
	long count = 0;
	while (now() - start < (uint64_t)milliseconds * 1000000) {
		for (long end = count + BATCH; count < end; count++)
			pair(count, 3 * count);
	}
	printf("%lu %ld\n", now() - start, count);
}

static void run_loop(const char *name, long count)
{
	static struct request *requests[REQUESTS];
	for (int i = 0; i < REQUESTS; i++) {
		char text[32];
		snprintf(text, sizeof(text), "/shop/item/%04d", i);
		requests[i] = calloc(1, sizeof(*requests[i]));
		requests[i]->name = strdup(text);
		requests[i]->size = (long)strlen(text);
	}
	memset(ring, 1, sizeof(ring));
	uint64_t start = now();
	if (!strcmp(name, "pair")) {
		for (long i = 0; i < count; i++)
			pair(i, 3 * i);
	} else if (!strcmp(name, "call")) {
		for (long i = 0; i < count; i++)
			call(i);
	} else if (!strcmp(name, "serve")) {
		for (long i = 0; i < count; i++)
			serve(i, requests[(unsigned long)i % REQUESTS]);
	} else {
		for (long i = 0; i < count; i++)
			floor_of_pair(i, 3 * i);
	}
	printf("%lu\n", now() - start);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	long count = atol(argv[2]);
	if (!strcmp(argv[1], "one") || !strcmp(argv[1], "two"))
		run_threads(strcmp(argv[1], "one") ? 2 : 1, count);
	else if (!strcmp(argv[1], "sustain"))
		sustain(count);
	else
		run_loop(argv[1], count);
	return 0;
}
