/*
 * stacks (call | malloc) COUNT: runs a loop under 15 frames, and prints the nanoseconds that it took.
 * The loop calls leaf(), which makes the 16th, or malloc() and free(). With -DWITH_LIBUNWIND, leaf() calls
 * unw_backtrace().
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef WITH_LIBUNWIND
#define UNW_LOCAL_ONLY
#include <libunwind.h>
#endif

static volatile long total;

__attribute__((noipa)) void leaf(long turn)
{
#ifdef WITH_LIBUNWIND
	void *frames[64];
	if (unw_backtrace(frames, 64) != 16)
		abort();
#endif
	total = turn;
}

static uint64_t now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

__attribute__((noipa)) static long level0(const char *name, long count)
{
	uint64_t start = now();
	if (strcmp(name, "malloc") != 0) {
		for (long i = 0; i < count; i++)
			leaf(i);
	} else {
		for (long i = 0; i < count; i++) {
			void *volatile block = malloc(48);
			free(block);
		}
	}
	return printf("%lu\n", now() - start);
}

/* Each saves registers, and has a frame of another size. The C library and main() make four more frames. */
#define LEVEL(own, next)                                                            \
	__attribute__((noipa)) static long level##own(const char *name, long count) \
	{                                                                           \
		volatile long room[2 * (own)] = { 0 };                              \
		return level##next(name, count) + room[0] + count + *name;          \
	}

LEVEL(1, 0)
LEVEL(2, 1)
LEVEL(3, 2)
LEVEL(4, 3)
LEVEL(5, 4)
LEVEL(6, 5)
LEVEL(7, 6)
LEVEL(8, 7)
LEVEL(9, 8)
LEVEL(10, 9)

int main(int argc, char **argv)
{
	return argc != 3 || !level10(argv[1], atol(argv[2]));
}
