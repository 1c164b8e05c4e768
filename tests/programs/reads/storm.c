/*
 * storm SEED: some threads look at blocks without pause, while others lose them in every way, fork and send
 * signals. Each line of input is answered with the looks so far, and the rounds of the slowest other thread.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/wait.h>

#include "ways.h"

#define LOOKERS 2
#define LOSERS 2
#define LOOKS_AT_ONCE 256

static struct request *_Atomic targets[LOSERS + 1];
static atomic_long looks;
static atomic_long rounds[LOSERS + 2];
static pthread_t threads[LOOKERS + LOSERS];
static unsigned first_seed;

/* Looks while its caller's saved frame pointer is the request, and perhaps its return address is garbage. */
__attribute__((noipa)) static void look_scribbled(struct request *request, int turn)
{
	volatile uintptr_t *frame = __builtin_frame_address(0);
	uintptr_t saved[] = { frame[0], frame[1] };
	uintptr_t garbage[] = { saved[1], saved[1], (uintptr_t)request,
				(uintptr_t)look_scribbled + (uintptr_t)turn,
				(uintptr_t)turn * 0x9e3779b97f4a7c15 };
	frame[0] = (uintptr_t)request;
	frame[1] = garbage[turn % 5];
	look(request);
	frame[0] = saved[0];
	frame[1] = saved[1];
}

/* Asking for its frame's address gives it a frame pointer, which a backtrace must then follow. */
__attribute__((noipa)) static void look_at_all(void)
{
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	for (int i = 0; i < LOOKS_AT_ONCE; i++) {
		struct request *request = targets[i * (LOSERS + 1) / LOOKS_AT_ONCE];
		i % 8 ? look(request) : look_scribbled(request, i);
	}
}

static void *keep_looking(void *unused)
{
	for (;; looks += LOOKS_AT_ONCE)
		look_at_all();
	return unused;
}

static void lose_one(long number, const struct way *way, unsigned *seed)
{
	struct block block;
	way->make(&block);
	targets[number] = fill(&block, number);
	usleep(rand_r(seed) % 200);
	way->take(&block);
	if (way->finish)
		way->finish(&block);
	if (rand_r(seed) % 8 == 0)
		usleep(1);
}

static void *keep_losing(void *argument)
{
	long number = (long)argument;
	for (unsigned seed = first_seed + (unsigned)number;; rounds[number]++)
		lose_one(number, &ways[rand_r(&seed) % WAY_COUNT], &seed);
	return NULL;
}

/* The child takes pages from under its parent, which no hook of the parent's sees, so that looks fault. */
static void *keep_forking(void *unused)
{
	for (unsigned seed = first_seed;; rounds[LOSERS]++) {
		struct block block;
		int status;
		map_shared(&block);
		targets[LOSERS] = fill(&block, LOSERS);
		pid_t child = fork();
		if (!child) {
			look_at_all();
			for (int i = 0; i < 100; i++)
				madvise(block.start, SIZE, MADV_REMOVE);
			_exit(0);
		}
		usleep(rand_r(&seed) % 1000);
		unmap(&block);
		map_anonymous(&block);
		targets[LOSERS] = fill(&block, LOSERS);
		CHECK(waitpid(child, &status, 0) == child && !status);
		usleep(2000);
		unmap(&block);
	}
	return unused;
}

static void on_signal(int signal)
{
	struct block block;
	(void)signal;
	map_anonymous(&block);
	look(fill(&block, -1));
	unmap(&block);
	look((struct request *)block.start);
}

static void *keep_signalling(void *unused)
{
	for (unsigned seed = first_seed;; rounds[LOSERS + 1]++) {
		pthread_kill(threads[rand_r(&seed) % (LOOKERS + LOSERS)], SIGUSR1);
		usleep(300);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t other;
	char line[16];
	CHECK(argc == 2);
	first_seed = (unsigned)atol(argv[1]);
	mallopt(M_ARENA_MAX, 1); /* so that the heap that is trimmed is that of brk() */
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_RESTART }, NULL);
	/* A backtrace only goes upwards, so one looker's stack lies below all the blocks. */
	static _Alignas(4096) char low_stack[1 << 18];
	pthread_attr_t low;
	pthread_attr_init(&low);
	pthread_attr_setstack(&low, low_stack, sizeof(low_stack));
	for (long i = 0; i < LOOKERS + LOSERS; i++)
		CHECK(!pthread_create(&threads[i], i == LOSERS ? &low : NULL,
				      i < LOSERS ? keep_losing : keep_looking, (void *)i));
	CHECK(!pthread_create(&other, NULL, keep_forking, NULL));
	CHECK(!pthread_create(&other, NULL, keep_signalling, NULL));
	while (fgets(line, sizeof(line), stdin)) {
		long fewest = rounds[0];
		for (int i = 1; i < LOSERS + 2; i++)
			fewest = rounds[i] < fewest ? rounds[i] : fewest;
		printf("%ld %ld\n", looks, fewest);
		fflush(stdout);
	}
	_exit(0);
}
