/*
 * Prints "NUMBER VALUE" for each signal that it gets. An argument makes it leave its process group, keep the
 * default action of stop signals, or run itself again and again with all signals blocked until a line comes.
 */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

__attribute__((noinline)) void tick(void)
{
	__asm__ volatile("nop; nop; nop; nop; nop");
}

static void print_signal(int number, siginfo_t *info, void *context)
{
	(void)context;
	dprintf(STDOUT_FILENO, "%d %d\n", number, info->si_code == SI_QUEUE ? info->si_int : 0);
}

int main(int argc, char **argv)
{
	const char *way = argc > 1 ? argv[1] : "";
	struct sigaction action = { .sa_sigaction = print_signal, .sa_flags = SA_SIGINFO | SA_RESTART };
	sigfillset(&action.sa_mask);
	sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
	for (int number = 1; number <= SIGRTMAX; number++) {
		if (strcmp(way, "stops") != 0 || number < SIGTSTP || number > SIGTTOU)
			sigaction(number, &action, NULL);
	}
	if (!strcmp(way, "leaves"))
		setsid();
	tick();
	if (argc < 3)
		dprintf(STDOUT_FILENO, "%d\n", getpid());
	if (!strcmp(way, "execs") && !poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0))
		execl(argv[0], argv[0], way, "again", NULL);
	sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
	for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
		if (byte == 'g')
			kill(0, SIGRTMIN);
	}
	return 0;
}
