/*
 * The soak's target. It aborts on any wrong result. To each line of input it answers, once every thread has
 * made progress, with how often each call was cut short, and how often it saw a descriptor not its own.
 */
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "profiler.h"
#include "streams.h"

#define PROBED __attribute__((noipa))
#define SEEDS 16
#define TIMEOUT_MS 16
#define WORKERS 3
#define WAITERS (BLOCKING_CALLS + STREAMS)
#define CHORES 5
#define THREADS (WORKERS + WAITERS + CHORES)

static uint64_t expected[SEEDS];
static pthread_t threads[THREADS];
static atomic_ulong progress[THREADS];
static atomic_ulong disturbances[WAITERS + 1];
static atomic_ulong signals_taken;
static atomic_bool is_ending;
/* Said by a line of input that is not empty. gdb can leave a breakpoint behind in a child. */
static atomic_bool is_debugged;
static pthread_barrier_t start;
static char *program;
static long slowdown = 1; /* BUSY_SLOWDOWN: every wait is so many times as long */

PROBED uint64_t sum_mix(uint64_t value, uint64_t salt)
{
	value ^= value >> 29;
	value *= 0xbf58476d1ce4e5b9;
	return (value ^ value >> 32) + salt;
}

PROBED uint64_t sum_text(const char *text, uint64_t value)
{
	while (*text)
		value = value * 31 + (unsigned char)*text++;
	return value;
}

PROBED uint64_t sum_choose(uint64_t value)
{
	switch (value % 7) {
	case 0:
		return sum_mix(value, 1);
	case 1:
		return value * 3 + 1;
	case 2:
		return sum_text("two", value) + 2;
	case 3:
		return ~value;
	case 4:
		return value / 5;
	case 5:
		return value << 7 | value >> 57;
	default:
		return sum_mix(value, 6) ^ value;
	}
}

PROBED double sum_real(double value, unsigned rounds)
{
	for (unsigned i = 0; i < rounds; i++)
		value = value * 0.75 + i;
	return value;
}

PROBED uint64_t sum_deep(uint64_t value, unsigned depth)
{
	return depth ? sum_mix(sum_deep(sum_choose(value), depth - 1), value) : value;
}

static uint64_t double_it(uint64_t value)
{
	return value * 2 + 1;
}

/* Ends in a jump through a pointer, whose destinations Sonde must learn while the program runs. */
PROBED uint64_t sum_through(uint64_t value)
{
	static uint64_t (*volatile const steps[])(uint64_t) = { double_it, sum_choose,
								(uint64_t(*)(uint64_t))labs };
	return steps[value % 3](value >> 1);
}

PROBED uint64_t sum_all(uint64_t seed)
{
	uint64_t value = seed;
	for (unsigned i = 0; i < 6; i++) {
		value = sum_deep(sum_through(value) + i, 4) + sum_text("checksum", value);
		value += (uint64_t)sum_real((double)(value & 0xffff), 5);
	}
	return value;
}

static void compute(unsigned rounds)
{
	for (unsigned i = 0; i < rounds; i++) {
		errno = (int)i;
		CHECK(sum_all(i % SEEDS) == expected[i % SEEDS] && errno == (int)i);
	}
}

static void nap(long microseconds)
{
	microseconds *= slowdown;
	nanosleep(&(struct timespec){ microseconds / 1000000, microseconds % 1000000 * 1000 }, NULL);
}

static void on_signal(int number)
{
	int saved = errno;
	compute(8);
	/* A stop is now likely to find a handler on top of whatever it interrupted. */
	nap(300);
	signals_taken += number == SIGRTMIN;
	errno = saved;
}

static void work(long index)
{
	profiler_arm();
	compute(100);
	profiler_disarm();
	char *copy = strdup(program);
	CHECK(copy && !strcmp(copy, program));
	free(copy);
	nap(400 + index * 600);
}

/* Each of the first is handled exactly once. The second is ignored, and so must wake nobody. */
static void send_signals(void)
{
	static unsigned long sent;
	CHECK(!pthread_kill(threads[sent++ % WORKERS], SIGRTMIN));
	do {
		kill(getpid(), SIGWINCH);
		nap(1000);
	} while (signals_taken < sent);
	CHECK(signals_taken == sent);
}

static void *live_briefly(void *argument)
{
	compute(4);
	return argument;
}

static void start_threads(void)
{
	pthread_t brief[2];
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_create(&brief[i], NULL, live_briefly, NULL));
	for (int i = 0; i < 2; i++)
		CHECK(!pthread_join(brief[i], NULL));
	nap(3000);
}

static void await_child(pid_t child)
{
	int status;
	CHECK(child > 0 && waitpid(child, &status, 0) == child);
	errno = status;
	CHECK(status == 0);
	nap(10000);
}

static void start_children(void)
{
	char sum[32];
	if (is_debugged) {
		nap(10000);
		return;
	}
	pid_t child = fork();
	if (!child) {
		compute(SEEDS);
		_exit(0);
	}
	await_child(child);
	snprintf(sum, sizeof(sum), "%llu", (unsigned long long)expected[1]);
	CHECK(!posix_spawn(&child, program, NULL, NULL, (char *[]){ program, sum, NULL }, environ));
	await_child(child);
}

/* No other thread opens anything, but for the pipe of musl's posix_spawn(). */
static void open_descriptor(void)
{
	int descriptor = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
#ifdef __GLIBC__
	disturbances[WAITERS] += descriptor != quiet_sockets[1] + 1;
#endif
	CHECK(!close(descriptor));
	nap(1000);
}

static void serve_streams(void)
{
	move_streams_on();
	nap(2000);
}

static int is_disturbed(long waiter)
{
	if (waiter >= BLOCKING_CALLS)
		return is_stream_cut_short(waiter - BLOCKING_CALLS);
	long begun = milliseconds_now();
	if (is_interrupted(waiter))
		return 1;
	CHECK(milliseconds_now() - begun >= TIMEOUT_MS * slowdown - TICK_MS);
	return 0;
}

static void *run(void *argument)
{
	static void (*const chores[])(void) = { serve_streams, send_signals, start_threads, start_children,
						open_descriptor };
	static char signal_stack[1 << 16];
	long index = (long)argument;
	sigset_t mask;
	sigset_t now = { 0 };
	sigemptyset(&mask);
	sigaddset(&mask, SIGCHLD);
	sigaddset(&mask, SIGUSR2);
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	if (!index)
		sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	if (index < WORKERS)
		profiler_join(__builtin_return_address(0));
	pthread_barrier_wait(&start);
	/* The workers outlast the thread that signals them, and the first chore those that wait for it. */
	for (; index < WORKERS || index == WORKERS + WAITERS || !is_ending; progress[index]++) {
		if (index < WORKERS)
			work(index);
		else if (index < WORKERS + WAITERS)
			disturbances[index - WORKERS] += is_disturbed(index - WORKERS);
		else
			chores[index - WORKERS - WAITERS]();
		pthread_sigmask(SIG_SETMASK, NULL, &now);
		CHECK(!memcmp(&now, &mask, sizeof(uint64_t)));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		return sum_all(1) != strtoull(argv[1], NULL, 10);
	program = argv[0];
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	for (unsigned seed = 0; seed < SEEDS; seed++)
		expected[seed] = sum_all(seed);
	if (getenv("BUSY_SLOWDOWN"))
		slowdown = atol(getenv("BUSY_SLOWDOWN"));
	prepare_streams();
	prepare_blocking(TIMEOUT_MS * slowdown);
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK }, NULL);
	pthread_barrier_init(&start, NULL, THREADS + 1);
	for (long i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, run, (void *)i));
	pthread_barrier_wait(&start);
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		unsigned long before[THREADS];
		is_debugged = *line != '\n';
		for (int i = 0; i < THREADS; i++)
			before[i] = progress[i];
		for (int i = 0; i < THREADS; i++) {
			while (progress[i] == before[i])
				nap(1000);
		}
		for (int i = 0; i <= WAITERS; i++)
			printf("%lu ", atomic_load(&disturbances[i]));
		printf("%lu\n", atomic_load(&cut_stacks));
		fflush(stdout);
	}
	CHECK(feof(stdin));
	is_ending = 1;
	for (int i = WORKERS; i < THREADS; i++)
		CHECK(i == WORKERS + WAITERS || !pthread_join(threads[i], NULL));
	return 0;
}
