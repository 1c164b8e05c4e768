/*
 * Threads that start together and call a function which ends in a jump through a pointer. For each call it
 * prints the id, the nanoseconds as the callee measured them, and the same as the caller did. With a library
 * as its argument, it loads that for each callee and unloads it again, and then forks for one more.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define THREADS 4
#define CALLS 6

typedef long handler(long id, long *inner);

static long now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

#define HANDLER(name, microseconds)          \
	KEPT long name(long id, long *inner) \
	{                                    \
		long began = now();          \
		usleep(microseconds);        \
		*inner = now() - began;      \
		return id;                   \
	}

HANDLER(slow, 3000)
HANDLER(quick, 0)
HANDLER(late, 1)

KEPT long dispatch(long id, long *inner, handler *callee)
{
	return callee(id, inner);
}

KEPT long around(long id, handler *callee)
{
	long inner;
	long began = now();
	long result = dispatch(id, &inner, callee);
	dprintf(1, "%ld %ld %ld\n", result, inner, now() - began);
	return result;
}

static pthread_barrier_t start;

static void *work(void *first)
{
	pthread_barrier_wait(&start);
	for (long id = (long)first; id < (long)first + CALLS; id++)
		around(id, id % 2 ? quick : slow);
	return NULL;
}

int main(int count, char **arguments)
{
	pthread_t threads[THREADS];
	pthread_barrier_init(&start, NULL, THREADS);
	for (long i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, (void *)(i * CALLS));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (long id = 100; count > 1 && id < 103; id++) {
		void *library = dlopen(arguments[1], RTLD_NOW);
		around(id, (handler *)dlsym(library, "slow"));
		dlclose(library);
	}
	if (!fork())
		_exit(around(200, slow) + around(201, late) != 401);
	int status;
	return wait(&status) < 0 || status;
}
