/* Prints to stderr how far below a function's frame its probes wrote. Build with -z now. */
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "hazard.h"

#define PAGE 4096
#define PAINT 0xa5
/* What docs/patching.md promises, and a little for this program's own frames. */
#define SMALL (256 + 256)

static char *frame;

PROBED long on_small_stack(long id)
{
	frame = (char *)__builtin_dwarf_cfa() - sizeof(void *);
	return id;
}

PROBED long double on_x87(long id, const char *text)
{
	return id + *text;
}

static void run(void)
{
	on_x87(0, "some text");
	for (int round = 0; round < ROUNDS; round++)
		CALL(on_small_stack);
}

static void handle(int signal)
{
	CHECK(signal == SIGUSR1);
	run();
}

static void *start(void *unused)
{
	run();
	return unused;
}

/* Painted, and right above a page that cannot be touched. */
static stack_t new_stack(size_t size)
{
	char *guard = mmap(NULL, PAGE + size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(guard != MAP_FAILED && !mprotect(guard + PAGE, size, PROT_READ | PROT_WRITE));
	return (stack_t){ .ss_sp = memset(guard + PAGE, PAINT, size), .ss_size = size };
}

static void run_as_coroutine(void)
{
	ucontext_t back;
	ucontext_t coroutine;
	getcontext(&coroutine);
	coroutine.uc_stack = new_stack(SMALL);
	coroutine.uc_link = &back;
	makecontext(&coroutine, run, 0);
	CHECK(!swapcontext(&back, &coroutine));
	char *lowest = coroutine.uc_stack.ss_sp;
	while (*lowest == (char)PAINT)
		lowest++;
	fprintf(stderr, "stack used: %td\n", frame - lowest);
}

int main(void)
{
	run_as_coroutine();

	size_t signal_frame = getauxval(AT_MINSIGSTKSZ);
	stack_t alternate = new_stack((signal_frame ? signal_frame : PAGE) + SMALL);
	CHECK(!sigaltstack(&alternate, NULL));
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_ONSTACK }, NULL);
	raise(SIGUSR1);

	pthread_t thread;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	CHECK(!pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN));
	CHECK(!pthread_create(&thread, &attributes, start, NULL) && !pthread_join(thread, NULL));
}
