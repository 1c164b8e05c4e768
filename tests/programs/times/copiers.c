/*
 * Coroutines that take turns on one stack by copying it, and are resumed in the order in which they began.
 * Then each runs alone. With TWINS, their calls of wait_turn() have the same callee-saved registers too. With
 * UNWINDS, the program has a use for longjmp().
 */
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#ifndef COUNT
#define COUNT 3
#define TWINS 0
#define UNWINDS 0
#endif

#define KEPT __attribute__((noipa))

static ucontext_t scheduler;
static char stack[32 << 10];
static struct coroutine {
	ucontext_t context;
	char saved[sizeof(stack)];
} coroutines[COUNT];
static long running;

KEPT long wait_turn(long id)
{
	swapcontext(&coroutines[running % COUNT].context, &scheduler);
	return id;
}

/* Calls wait_turn(id) with `mark` in every callee-saved register. */
long call_marked(long id, long mark);
__asm__(".text; call_marked: .irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; mov %rsi, %\\r; .endr\n"
	"push %rax; call wait_turn; pop %rcx; .irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr; ret");

static void run(void)
{
	if (call_marked(running, TWINS ? 7 : running + 1) != running)
		abort();
}

static void resume(long id)
{
	struct coroutine *coroutine = &coroutines[id % COUNT];
	running = id;
	memcpy(stack, coroutine->saved, sizeof(stack));
	swapcontext(&scheduler, &coroutine->context);
	memcpy(coroutine->saved, stack, sizeof(stack));
}

static void begin(long id)
{
	struct coroutine *coroutine = &coroutines[id % COUNT];
	getcontext(&coroutine->context);
	coroutine->context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine->context.uc_link = &scheduler;
	makecontext(&coroutine->context, run, 0);
	memcpy(coroutine->saved, stack, sizeof(stack));
	resume(id);
}

int main(void)
{
	static jmp_buf buffer;
	if (UNWINDS && !setjmp(buffer))
		longjmp(buffer, 1);
	for (long id = 0; id < COUNT; id++)
		begin(id);
	/* One more begins while the others are still suspended. */
	resume(0);
	begin(COUNT);
	for (long id = 1; id <= COUNT; id++)
		resume(id);
	for (long id = COUNT + 1; id <= 2 * COUNT; id++) {
		begin(id);
		resume(id);
	}
}
