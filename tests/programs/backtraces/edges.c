/* edges NAME: calls mark() where a hit that is careless would crash the program, or say nothing of a loss. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define ROUNDS 6
#define PAGE 4096
#define STACK_SIZE 65536
#define PAINTED 16384
#define PAINT 0x5a
#define FRAME __attribute__((noipa))
#define STAY() __asm__ volatile("nop; nop; nop; nop; nop" : : : "memory")

_Alignas(PAGE) char arena[3 * PAGE];
static void *landing[5];

FRAME long mark(long n)
{
	STAY();
	return n;
}

FRAME void inner(long n)
{
	mark(n);
	STAY();
}

FRAME void uncalled(void)
{
	STAY();
	__builtin_longjmp(landing, 1);
}

/* The function begins with no return address, at the foot of a guard page. */
FRAME static void jump_to_new_stack(void)
{
	char *stack =
		mmap(NULL, STACK_SIZE + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	mprotect(stack + STACK_SIZE, PAGE, PROT_NONE);
	if (!__builtin_setjmp(landing))
		__asm__ volatile("mov %0, %%rsp; jmp uncalled" : : "r"(stack + STACK_SIZE) : "memory");
}

static void forbid_reading(void)
{
	struct sock_filter rules[] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
				       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
				       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
				       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules });
}

/* Returns how many bytes below this function's frame a call has written to. */
FRAME static long stack_used(void)
{
	volatile char *top;
	__asm__ volatile("mov %%rsp, %0" : "=r"(top));
	for (long i = 1; i <= PAINTED; i++)
		top[-i] = PAINT;
	inner(0);
	long used = PAINTED;
	while (top[-used] == PAINT)
		used--;
	return used;
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";
	memset(arena, 'a', sizeof(arena));
	mprotect(arena, PAGE, PROT_NONE);
	if (!strcmp(name, "seccomp"))
		forbid_reading();
	for (int i = 0; i < ROUNDS; i++) {
		if (!strcmp(name, "top"))
			jump_to_new_stack();
		else if (!strcmp(name, "depth"))
			printf("%ld\n", stack_used());
		else
			inner(i % 2 * PAGE);
	}
	return 0;
}
