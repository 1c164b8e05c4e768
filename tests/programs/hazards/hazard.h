/*
 * A hazard program checks its own results, and prints a line for each call that a tracer should see: the
 * function, the call's id, and its fate. A function takes the id as its first argument, and returns it.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ROUNDS 20

#ifdef __cplusplus
#define PROBED extern "C" __attribute__((noipa))
#else
#define PROBED __attribute__((noipa))
#endif

#define AS_TEXT(number) #number
#define LINE_AS_TEXT(number) AS_TEXT(number)
/* Signal handlers use it too. */
#define CHECK(condition)                                                                  \
	do {                                                                              \
		static const char message[] =                                             \
			__FILE__ ":" LINE_AS_TEXT(__LINE__) ": not so: " #condition "\n"; \
		if (!(condition)) {                                                       \
			(void)!write(2, message, sizeof(message) - 1);                    \
			abort();                                                          \
		}                                                                         \
	} while (0)

#define RETURNS "return"
#define HIDDEN "tail_call"    /* a jump to code that cannot be patched hides its end */
#define UNWOUND "unwound"     /* and a later call in its frame shows that */
#define ABANDONED "abandoned" /* unwound, which may never become known */
#define CHAINED "chained"     /* it returns, at the end of a chain of tail calls too long to remember */

#define EXPECTATION_LIMIT 200000

static struct expectation {
	const char *function;
	long id;
	const char *fate;
} expectations[EXPECTATION_LIMIT];
static long expectation_count;
static long last_id;

static inline long new_id(void)
{
	return __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
}

/* Safe in signal handlers. */
static inline long expect(const char *function, long id, const char *fate)
{
	long index = __atomic_fetch_add(&expectation_count, 1, __ATOMIC_RELAXED);
	CHECK(index < EXPECTATION_LIMIT);
	expectations[index] = (struct expectation){ function, id, fate };
	return id;
}

#define EXPECT(function, fate) expect(#function, new_id(), fate)

#define CALL(function)                                   \
	do {                                             \
		long own_id = EXPECT(function, RETURNS); \
		CHECK(function(own_id) == own_id);       \
	} while (0)

/* Keeps the call that gave the value from becoming a jump or a loop. */
static inline long after_call(long value)
{
	__asm__ volatile("" : "+r"(value));
	return value;
}

__attribute__((destructor)) static void print_expectations(void)
{
	for (long i = 0; i < expectation_count; i++)
		printf("%s %ld %s\n", expectations[i].function, expectations[i].id, expectations[i].fate);
}
