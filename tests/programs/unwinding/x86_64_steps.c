/*
 * Single-steps calls of the probed functions, and unwinds from every instruction. Each stack must lead to the
 * caller, with the registers that it keeps across a call. Prints how many steps there were, how many of them
 * were outside the program's own code, and how many stacks were wrong.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <ucontext.h>

#define MARK 0x5000 /* plus its DWARF number, in each of those registers */

static const int kept[] = { 3, 6, 12, 13, 14, 15 };
static long steps, foreign, wrong;
volatile long total;

extern const char __executable_start[], etext[], stepped_return[];
void stepped(long (*function)(long, const long *), const long *pointer);
long cramped(long, const long *);
long calling(long, const long *);

__asm__(".text\n"
	"stepped: .cfi_startproc\n"
	".irp n, rbx, rbp, r12, r13, r14, r15, rax\n"
	"	push %\\n; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %\\n, 0\n"
	".endr\n"
	"	mov $0x5003, %ebx; mov $0x5006, %ebp\n"
	".irp n, 12, 13, 14, 15\n"
	"	mov $0x5000 + \\n, %r\\n\n"
	".endr\n"
	"	mov %rdi, %rax; mov $3, %edi\n"
	"	pushf; orl $0x100, (%rsp); popf\n"
	"	call *%rax\n"
	"stepped_return:\n"
	".irp n, rax, r15, r14, r13, r12, rbp, rbx\n"
	"	pop %\\n; .cfi_adjust_cfa_offset -8\n"
	".endr\n"
	"	ret; .cfi_endproc\n"

	/* Its blocks have room only for short jumps, which lead to padding that no table describes. */
	".globl cramped; .type cramped, @function\n"
	"cramped: .cfi_startproc\n"
	"	push %rbx; .cfi_adjust_cfa_offset 8; .cfi_rel_offset %rbx, 0\n"
	"	mov %edi, %ebx\n"
	"1:	dec %ebx\n"
	"2:	js 2b\n"
	"	jnz 1b\n"
	"	pop %rbx; .cfi_adjust_cfa_offset -8; .cfi_restore %rbx\n"
	"	ret; .cfi_endproc; .size cramped, . - cramped\n"
	"	.fill 32, 1, 0xcc\n"

	/* Its call has to move, and it leaves by a conditional tail call. */
	".globl calling; .type calling, @function\n"
	"calling: .cfi_startproc\n"
	"	call cramped\n"
	"	test %edi, %edi\n"
	"	{disp32} jnz cramped\n"
	"	ret; .cfi_endproc; .size calling, . - calling\n"
	"	.fill 32, 1, 0xcc\n");

__attribute__((noipa)) long leaf(long value, const long *pointer)
{
	total += value + *pointer;
	return total * 3;
}

__attribute__((noipa)) long framed(long value, const long *pointer)
{
	volatile char room[value * 8];
	room[0] = 1;
	return leaf(value, pointer) + leaf(room[0], pointer) * value;
}

#ifdef LIBUNWIND
#define UNW_LOCAL_ONLY
#include <libunwind.h>

static bool unwinds(void)
{
	void *addresses[32];
	bool is_listed = false;
	for (int i = unw_backtrace(addresses, 32); i-- > 0;)
		is_listed |= addresses[i] == stepped_return;
	unw_context_t context;
	unw_cursor_t cursor;
	unw_word_t value = 0;
	unw_getcontext(&context);
	unw_init_local(&cursor, &context);
	while (value != (uintptr_t)stepped_return && unw_step(&cursor) > 0)
		unw_get_reg(&cursor, UNW_REG_IP, &value);
	bool is_right = is_listed && value == (uintptr_t)stepped_return;
	for (int i = 0; i < 6 && is_right; i++)
		is_right = !unw_get_reg(&cursor, kept[i], &value) && value == MARK + (unsigned)kept[i];
	return is_right;
}
#else
#include <unwind.h>

static _Unwind_Reason_Code visit(struct _Unwind_Context *context, void *result)
{
	bool *is_right = result;
	if (_Unwind_GetIP(context) != (uintptr_t)stepped_return)
		return _URC_NO_REASON;
	*is_right = true;
	for (int i = 0; i < 6; i++)
		*is_right &= _Unwind_GetGR(context, kept[i]) == MARK + (unsigned)kept[i];
	return _URC_END_OF_STACK;
}

static bool unwinds(void)
{
	bool is_right = false;
	_Unwind_Backtrace(visit, &is_right);
	return is_right;
}
#endif

static void on_step(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	const char *pc = (const char *)registers[REG_RIP];
	if (pc == stepped_return) {
		registers[REG_EFL] &= ~0x100;
		return;
	}
	steps++;
	foreign += pc < __executable_start || pc >= etext;
	if (!unwinds() && !wrong++)
		fprintf(stderr, "cannot unwind from %p\n", pc);
}

int main(void)
{
	static long (*const functions[])(long, const long *) = { leaf, framed, cramped, calling };
	long value = 7;
	sigaction(SIGTRAP, &(struct sigaction){ .sa_sigaction = on_step, .sa_flags = SA_SIGINFO }, NULL);
	for (char line[8]; fgets(line, sizeof(line), stdin);) {
		steps = foreign = wrong = 0;
		for (int i = 0; i < 5; i++)
			stepped(functions[i % 4], &value);
		printf("%ld %ld %ld\n", steps, foreign, wrong);
		fflush(stdout);
	}
	return 0;
}
