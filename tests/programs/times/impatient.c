/*
 * Jumps through a pointer while Sonde, its parent, is stopped, and then to many new functions. It prints how
 * many ticks of a millisecond passed in that jump, and in a dlopen(). Ticks can only get fewer under load.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define SPACING 16

typedef long handler(long id);
/* The first of a thousand equal functions, which return their argument. */
extern const volatile char handlers[];
__asm__(".text; .balign 16; .globl handlers; handlers: .rept 1000; .cfi_startproc\n"
	"mov %rdi, %rax; ret; .cfi_endproc; .balign 16; .endr");

static volatile sig_atomic_t ticks;

static void tick(int number)
{
	(void)number;
	ticks++;
}

KEPT long dispatch(long id, long number)
{
	return ((handler *)(handlers + SPACING * number))(id);
}

int main(int count, char **arguments)
{
	if (count == 1) {
		for (long id = 0; id < 100; id++)
			dispatch(id, id);
		return 0;
	}
	/* Sonde does not patch bytes that an instruction is seen to read. */
	const volatile char *volatile second = handlers;
	second += SPACING;
	char original = *second;
	signal(SIGALRM, tick);
	kill(getppid(), SIGSTOP);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	for (long number = 0; number < 100; number++)
		dispatch(0, number);
	int in_jumps = ticks;
	void *library = dlopen(arguments[1], RTLD_NOW);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	printf("%d %d\n", in_jumps, ticks - in_jumps);
	kill(getppid(), SIGCONT);
	/* Sonde learns while nobody waits. The wait in dlclose() lets it finish that. */
	while (*second == original)
		usleep(dispatch(1000, 1));
	dlclose(library);
	return dispatch(2, 99) != 2;
}
