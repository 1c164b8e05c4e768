/* A handler that knows the one instruction that may fault, and where to go on, as a virtual machine does. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

extern const volatile greg_t known_fault[2];
int fetch(const int *pointer, int otherwise);
int fetch_later(const int *pointer, int otherwise);

__asm__(".text\n"
	".globl fetch_later; .type fetch_later, @function\n"
	"fetch_later: .cfi_startproc\n"
	"	mov %esi, %eax\n"
	"	mov (%rdi), %eax\n"
	"	add $0x100, %eax\n"
	"second_fixup: ret; .cfi_endproc; .size fetch_later, . - fetch_later\n"
	"	.fill 16, 1, 0xcc\n"
	".globl fetch; .type fetch, @function\n"
	"fetch: .cfi_startproc\n"
	"faulting: mov (%rdi), %eax\n"
	"	ret\n"
	"fixup:	mov %esi, %eax\n"
	"	ret; .cfi_endproc; .size fetch, . - fetch\n"
	"	.fill 16, 1, 0xcc\n"
	".data; .balign 8\n"
	"known_fault: .quad faulting, fixup\n"
	".text\n");

static void on_fault(int number, siginfo_t *info, void *context)
{
	extern const char second_fixup[];
	greg_t *pc = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
	if (*pc == known_fault[0])
		*pc = known_fault[1];
	else if (*pc >= (greg_t)fetch_later && *pc < (greg_t)second_fixup)
		*pc = (greg_t)second_fixup;
	else
		abort();
}

int main(void)
{
	sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO }, NULL);
	printf("%d %d\n", fetch(NULL, 3), fetch_later(NULL, 4));
	return 0;
}
