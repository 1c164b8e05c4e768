/* A server with two faults. For each line of input it serves ten requests in each of two threads. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER, log_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t together;
static void *volatile latest;

/* Forgets the entry that it replaces, and keeps the lock until the other thread is surely waiting for it. */
KEPT void remember(size_t size)
{
	pthread_barrier_wait(&together);
	pthread_mutex_lock(&cache_lock);
	latest = malloc(size);
	usleep(2000);
	pthread_mutex_unlock(&cache_lock);
}

KEPT void write_log(size_t size)
{
	char *volatile line = calloc(size, 2);
	line = realloc(line, 100 * size);
	free(line);
	pthread_mutex_lock(&log_lock);
	pthread_mutex_unlock(&log_lock);
}

KEPT void *serve(void *unused)
{
	for (int i = 0; i < 10; i++) {
		remember(1000);
		write_log(50);
	}
	return unused;
}

int main(void)
{
	pthread_barrier_init(&together, NULL, 2);
	for (char line[16]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
		pthread_t other;
		pthread_create(&other, NULL, serve, NULL);
		serve(NULL);
		pthread_join(other, NULL);
		puts("served");
	}
	return 0;
}
