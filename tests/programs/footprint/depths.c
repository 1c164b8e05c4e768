/*
 * depths SCENE: prints how many bytes of each stack a call of work() used, after an earlier call. With
 * -DCOROUTINE, the scene "coroutine" waits on a small stack, so that Sonde has to borrow it there.
 */
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include "footprint.h"

#define PAINTED 3000
#define PAINT 0x55
#define ENOUGH_TO_FILL_THE_RINGS 2000000

static long depths[2];
static int depth_count;

/* Paints below its own frame, where nothing lives: it calls a function, and so has no red zone. */
__attribute__((noipa)) static void *measure(void *unused)
{
	volatile char *frame;
	__asm__ volatile("" : "=r"(frame) : "0"(__builtin_frame_address(0)));
	long depth = PAINTED;
	work("a");
	for (long i = 64; i <= PAINTED; i++)
		frame[-i] = PAINT;
	work("b");
	while (depth > 64 && frame[-depth] == PAINT)
		depth--;
	depths[depth_count++] = depth;
	return unused;
}

static void on_own_stacks(void)
{
	pthread_t thread;
	pause_at("ready");
	measure(NULL);
	CHECK(!pthread_create(&thread, NULL, measure, NULL) && !pthread_join(thread, NULL));
}

static void handle(int signal)
{
	CHECK(signal == SIGUSR1);
	measure(NULL);
}

static void on_a_local_signal_stack(void)
{
	char stack[32768];
	pause_at("ready");
	work("c");
	CHECK(!sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_ONSTACK }, NULL);
	raise(SIGUSR1);
}

static void after_sonde_is_killed(void)
{
	pause_at("ready");
	work("c");
	pause_at("between");
	for (long i = 0; i < ENOUGH_TO_FILL_THE_RINGS; i++)
		work("c");
	measure(NULL);
}

#ifdef COROUTINE
static void wait_and_call(void)
{
	char line;
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &line, 1) >= 0);
	work("a");
}

static void on_a_local_coroutine_stack(void)
{
	char stack[8192];
	ucontext_t back;
	ucontext_t coroutine;
	long depth = sizeof(stack);
	getcontext(&coroutine);
	coroutine.uc_stack =
		(stack_t){ .ss_sp = memset(stack, PAINT, sizeof(stack)), .ss_size = sizeof(stack) };
	coroutine.uc_link = &back;
	makecontext(&coroutine, wait_and_call, 0);
	CHECK(!swapcontext(&back, &coroutine));
	while (stack[(long)sizeof(stack) - depth] == PAINT)
		depth--;
	depths[depth_count++] = depth;
}
#endif

int main(int count, char **arguments)
{
	CHECK(count == 2);
	if (!strcmp(arguments[1], "own"))
		on_own_stacks();
	if (!strcmp(arguments[1], "signal"))
		on_a_local_signal_stack();
	if (!strcmp(arguments[1], "killed"))
		after_sonde_is_killed();
#ifdef COROUTINE
	if (!strcmp(arguments[1], "coroutine"))
		on_a_local_coroutine_stack();
#endif
	for (int i = 0; i < depth_count; i++)
		printf("%ld\n", depths[i]);
}
