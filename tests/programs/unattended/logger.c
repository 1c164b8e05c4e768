/* For each line of its input, calls note() a few times between two readings of the time of day, and prints
 * those. */
#include <stdio.h>
#include <time.h>

__attribute__((noipa)) static void note(int number, const char *text)
{
	__asm__ volatile("" : : "r"(number), "r"(text));
}

static long long time_of_day(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(void)
{
	char line[64];
	for (int number = 0; fgets(line, sizeof(line), stdin); number++) {
		long long before = time_of_day();
		for (int i = 0; i < 4; i++)
			note(number, "text");
		printf("%lld %lld\n", before, time_of_day());
		fflush(stdout);
	}
	return 0;
}
