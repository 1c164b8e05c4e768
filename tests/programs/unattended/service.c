/*
 * Calls step() with the numbers from 0, for each of its arguments in turn:
 *
 *   N		N calls
 *   fail	one call of fail(), with the next number
 *   wait	prints the next number, and waits for a line
 *   crash	a child runs this program, which calls step(-1) and dies of SIGSEGV
 *   churn N	every N ms until a line comes, a child runs this program for 2,000 calls; one in 16 fails, and
 *one in 16 crashes storm	calls step() and fail() until a line comes
 */
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static long next;

__attribute__((noipa)) long step(long number, void *where)
{
	return number + !where;
}

__attribute__((noipa)) long fail(long code)
{
	return -code;
}

static void await_line(long told)
{
	printf("%ld\n", told);
	fflush(stdout);
	for (char byte = 0; byte != '\n' && read(0, &byte, 1) == 1;)
		continue;
}

static void spawn(char *program, const char *first, const char *second)
{
	pid_t child = fork();
	if (!child)
		execl(program, program, first, second, NULL);
	waitpid(child, NULL, 0);
}

static bool has_line(int milliseconds)
{
	return poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, milliseconds);
}

static void churn(char *program, int pause)
{
	for (unsigned round = 0; !has_line(pause); round++)
		spawn(program, "2000", round % 16 == 1 ? "fail" : round % 16 == 9 ? "die" : NULL);
}

int main(int argc, char **argv)
{
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	for (int i = 1; i < argc; i++) {
		for (long left = atol(argv[i]); left > 0; left--)
			step(next++, main);
		if (!strcmp(argv[i], "fail"))
			fail(next);
		if (!strcmp(argv[i], "wait"))
			await_line(next);
		if (!strcmp(argv[i], "crash"))
			spawn(argv[0], "die", NULL);
		if (!strcmp(argv[i], "churn"))
			churn(argv[0], atoi(argv[++i]));
		if (!strcmp(argv[i], "die"))
			step(-1, main), raise(SIGSEGV);
		while (!strcmp(argv[i], "storm") && !has_line(1)) {
			for (int left = 1000; left; left--)
				step(next++, main), fail(next);
		}
	}
	return 0;
}
