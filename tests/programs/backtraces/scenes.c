/* scenes NAME [ARGUMENT...]: calls mark() from many kinds of stack, some times each, so that caches fill. */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define ROUNDS 6
#define SAMPLES 600
#define STACK_SIZE 65536
/* Each function is called, and makes no tail call. */
#define FRAME __attribute__((noinline))
#define STAY() __asm__ volatile("nop; nop; nop; nop; nop" : : : "memory")
#define INLINED __attribute__((always_inline)) static inline

void between(void (*callback)(void));
static volatile int samples;
static jmp_buf landing;

FRAME void mark(void)
{
	STAY();
}

FRAME void inner(void)
{
	mark();
	STAY();
}

FRAME void large(void)
{
	volatile char room[100000];
	room[0] = 0;
	inner();
	room[1] = room[0];
}

FRAME void varying(size_t size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char *room = alloca(size);
	room[0] = aligned[0] = 0;
	large();
	room[1] = aligned[0];
}

FRAME void recurse(int depth)
{
	depth ? recurse(depth - 1) : mark();
	STAY();
}

FRAME void *in_thread(void *unused)
{
	for (int i = 0; i < ROUNDS; i++)
		inner();
	return unused;
}

FRAME void on_signal(int signal)
{
	(void)signal;
	mark();
	samples++;
}

FRAME void on_fault(int signal)
{
	(void)signal;
	mark();
	longjmp(landing, 1);
}

FRAME void faults(volatile int *nowhere)
{
	*nowhere = 1;
	STAY();
}

FRAME void jumps_out(void)
{
	STAY();
	longjmp(landing, 1);
}

FRAME void in_coroutine(void)
{
	for (int i = 0; i < ROUNDS; i++)
		inner();
	STAY();
}

FRAME long busy(long turn)
{
	STAY();
	return turn + 1;
}

INLINED void parse_inlined(void)
{
	mark();
	STAY();
}

FRAME void parse_plain(void)
{
	mark();
	parse_inlined();
}

INLINED void check_inlined(void)
{
	mark(); /* the line in check_inlined */
	STAY();
}

FRAME void parse_other(void)
{
	check_inlined();
}

FRAME void print(void)
{
	parse_inlined();
	check_inlined();
}

static void handle(int signal, void (*handler)(int), int flags)
{
	sigaction(signal, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags | SA_RESTART }, NULL);
}

FRAME void run_shapes(void)
{
	static char stack[STACK_SIZE];
	pthread_t thread;
	for (int i = 0; i < ROUNDS; i++)
		varying(16 + 4096 * (size_t)i);
	pthread_create(&thread, NULL, in_thread, NULL);
	pthread_join(thread, NULL);
	for (int i = 0; i < ROUNDS; i++)
		recurse(100);
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	for (volatile int i = 0; i < ROUNDS; i++) {
		handle(SIGSEGV, on_fault, SA_NODEFER | (i % 2 ? SA_ONSTACK : 0));
		if (!setjmp(landing))
			faults(NULL);
	}
	fflush(stdout);
	if (!fork()) {
		for (int i = 0; i < ROUNDS; i++)
			inner();
		_exit(0);
	}
	wait(NULL);
}

#ifdef __GLIBC__
FRAME void run_coroutine(void)
{
	static ucontext_t home;
	static ucontext_t away;
	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE };
	away.uc_link = &home;
	makecontext(&away, in_coroutine, 0);
	swapcontext(&home, &away);
	STAY();
}
#endif

FRAME void run_sampled(void)
{
	struct timespec now;
	handle(SIGALRM, on_signal, 0);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 150 }, { 0, 150 } }, NULL);
	for (long turn = 0; samples < SAMPLES;) {
		turn = busy(turn);
		clock_gettime(CLOCK_MONOTONIC, &now);
	}
	signal(SIGALRM, SIG_IGN);
	STAY();
}

/* Each line of input names a plugin, which replaces the one before. The answer is where it was loaded. */
FRAME void run_plugins(void)
{
	char path[4096];
	for (void *plugin = NULL; fgets(path, sizeof(path), stdin); fflush(stdout)) {
		if (plugin)
			dlclose(plugin);
		plugin = dlopen(strtok(path, "\n"), RTLD_NOW);
		void (*call)(void (*)(void)) = (void (*)(void (*)(void)))dlsym(plugin, "between");
		for (int i = 0; i < ROUNDS; i++)
			call(mark);
		printf("%p\n", (void *)call);
	}
}

FRAME void run_repeated(const char *name)
{
	for (volatile int i = 0; i < ROUNDS; i++) {
		if (!strcmp(name, "names")) {
			parse_plain();
			parse_other();
			print();
		} else if (!strcmp(name, "jumps") && !setjmp(landing)) {
			jumps_out();
		}
#ifdef LINKS_BETWEEN
		between(inner);
#endif
	}
	STAY();
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";
	if (!strcmp(name, "shapes"))
		run_shapes();
#ifdef __GLIBC__
	else if (!strcmp(name, "coroutine"))
		run_coroutine();
#endif
	else if (!strcmp(name, "sampled"))
		run_sampled();
	else if (!strcmp(name, "plugins"))
		run_plugins();
	else
		run_repeated(name);
	STAY();
	return 0;
}
