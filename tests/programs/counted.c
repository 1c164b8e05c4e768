/* counted THREADS CALLS [ENDING]: each thread calls work(thread, 0), work(thread, 1), and so on. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define NOT_OPTIMISED_AWAY __attribute__((noipa))

struct sample {
	int8_t tiny;
	uint16_t small;
	float single;
	double wide;
	const char *name;
	int32_t list[3];
};

int limit = -7;
char ballast[30000];
static long calls;

NOT_OPTIMISED_AWAY int work(int thread, int round)
{
	return thread + round;
}

NOT_OPTIMISED_AWAY long inspect(const struct sample *sample, const char *text, long c, long d, long e, long f,
				long g)
{
	return (sample != NULL) + (text != NULL) + c + d + e + f + g;
}

static void *run(void *thread)
{
	for (int round = 0; round < calls; round++)
		work((int)(intptr_t)thread, round);
	return NULL;
}

static void show_values(void)
{
	static const struct sample sample = { -3, 65535, 0.5F, -2.25, "caf\xc3\xa9", { 1, -2, 3 } };
	static char long_text[3000];
	char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memset(pages, 'e', 4096);
	mprotect(pages + 4096, 4096, PROT_NONE);
	memset(long_text, 'a', sizeof(long_text) - 1);
	inspect(&sample, "plain", 3, 4, 5, 6, 7);
	inspect(NULL, long_text, 0, 0, 0, 0, -1);
	inspect((const struct sample *)(pages + 4096), pages + 4093, 0, 0, 0, 0, 0);
}

int main(int argc, char **argv)
{
	static pthread_t threads[1024];
	long count = strtol(argv[1], NULL, 10);
	const char *ending = argc > 3 ? argv[3] : "";
	calls = strtol(argv[2], NULL, 10);
	puts("started");
	fflush(stdout);
	if (!strcmp(ending, "wait"))
		getchar();
	for (long i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, run, (void *)i);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	show_values();
	if (!strcmp(ending, "crash"))
		raise(SIGSEGV);
	puts("done");
	return !strcmp(ending, "fail") ? 3 : 0;
}
