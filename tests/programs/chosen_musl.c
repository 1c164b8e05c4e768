/* musl has another jmp_buf than glibc, and another system call for fork(). Marks inside request() count up.
 */
#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static jmp_buf escape;
static volatile int sink;

KEPT void mark(int inside)
{
	sink = inside;
}

KEPT void request(int jumps)
{
	mark(jumps ? 1 : 2);
	if (jumps)
		longjmp(escape, 1);
	if (fork())
		wait(NULL);
	else
		mark(3);
}

/* As in chosen.cc, these leave a request's return address in place. */
KEPT void request_lower(int jumps)
{
	char room[2048];
	__asm__ volatile("" : : "r"(room) : "memory");
	request(jumps);
	sink = 0;
}

KEPT void mark_lowest(void)
{
	char room[32768];
	__asm__ volatile("" : : "r"(room) : "memory");
	mark(0);
	sink = 0;
}

int main(void)
{
	if (!setjmp(escape))
		request_lower(1);
	mark_lowest();
	request_lower(0);
	mark_lowest();
}
