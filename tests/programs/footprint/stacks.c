/*
 * Threads call work() on small coroutine stacks and in signal handlers, under a storm of signals. A handler
 * checks, as a conservative collector would, that the thread was interrupted on a stack of the program's.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>
#include <unistd.h>

#include "footprint.h"

#define THREAD_LIMIT 64
#define ROUNDS 2000
#define SMALL 512
#define PAINT 0x55
#define SIGNAL_STACK 65536

static struct worker {
	pthread_t thread;
	ucontext_t back;
	ucontext_t coroutine;
	char neighbour[4096];
	char small[SMALL];
	char signal_stack[SIGNAL_STACK];
	char *own_stack;
	size_t own_size;
	atomic_bool is_ready;
} workers[THREAD_LIMIT];
static __thread struct worker *self;
static atomic_long calls;
static atomic_long finished;

static void call(void)
{
	if (work("text") == 't' * 3 + 7)
		calls++;
}

static bool is_within(uintptr_t address, const void *start, size_t size)
{
	return address - (uintptr_t)start <= size;
}

/* The second signal can come during the first one's hit, and must leave its frames alone. */
static void handle(int signal, siginfo_t *info, void *context)
{
	volatile int mark = signal;
	uintptr_t pointer = (uintptr_t)((ucontext_t *)context)->uc_mcontext.gregs[REG_RSP];
	CHECK(is_within(pointer, self->small, SMALL) ||
	      is_within(pointer, self->signal_stack, SIGNAL_STACK) ||
	      is_within(pointer, self->own_stack, self->own_size));
	call();
	CHECK(mark == signal && info->si_signo == signal);
}

static void run_coroutine(void)
{
	for (int round = 0; round < ROUNDS; round++)
		call();
}

static void *run_thread(void *argument)
{
	pthread_attr_t attributes;
	sigset_t mask;
	self = argument;
	CHECK(!pthread_getattr_np(pthread_self(), &attributes));
	CHECK(!pthread_attr_getstack(&attributes, (void **)&self->own_stack, &self->own_size));
	CHECK(!sigaltstack(&(stack_t){ .ss_sp = self->signal_stack, .ss_size = SIGNAL_STACK }, NULL));
	memset(self->neighbour, PAINT, sizeof(self->neighbour));
	getcontext(&self->coroutine);
	self->coroutine.uc_stack = (stack_t){ .ss_sp = self->small, .ss_size = SMALL };
	self->coroutine.uc_link = &self->back;
	makecontext(&self->coroutine, run_coroutine, 0);
	self->is_ready = true;
	run_coroutine();
	CHECK(!swapcontext(&self->back, &self->coroutine));
	for (size_t i = 0; i < sizeof(self->neighbour); i++)
		CHECK(self->neighbour[i] == PAINT);
	CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &mask) && !sigismember(&mask, SIGUSR1));
	sigfillset(&mask);
	pthread_sigmask(SIG_BLOCK, &mask, NULL);
	finished++;
	return NULL;
}

int main(int count, char **arguments)
{
	long thread_count = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
	struct sigaction action = { .sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_ONSTACK };
	CHECK(thread_count <= THREAD_LIMIT && !sigaction(SIGUSR1, &action, NULL) &&
	      !sigaction(SIGUSR2, &action, NULL));
	pause_at("ready");
	for (long i = 0; i < thread_count; i++)
		CHECK(!pthread_create(&workers[i].thread, NULL, run_thread, &workers[i]));
	for (long i = 0; finished < thread_count; i++) {
		struct worker *worker = &workers[i / 2 % thread_count];
		if (worker->is_ready)
			pthread_kill(worker->thread, i % 2 ? SIGUSR1 : SIGUSR2);
		if (i % 16 == 15)
			usleep(20);
	}
	printf("calls %ld\n", calls);
}
