/* The ways into the runtime, and back to the program as it was. */
#include <asm/unistd.h>

/* The red zone and the return address: TRAMPOLINE_STACK_SHIFT. */
#define STACK_SHIFT (128 + 8)

	.section .header, "ax"
header:	/* struct runtime_header */
	.long runtime_hit - header
	.long errand - header
	.long errand_end - header
	.long system_call - header
	.long resume - header
	.long resume_step_end - header
	.long portable_end - header
	.long step_section - header

/*
 * A stub jumps here with the hook in %rax, and the program's %rax pushed on top of the stub's return address.
 * The registers are saved in the order of their DWARF numbers.
 */
	.balign 16
	.globl runtime_hit
runtime_hit:
	pushfq
	lea -17*8(%rsp), %rsp
	mov %rdx, 1*8(%rsp)
	mov %rcx, 2*8(%rsp)
	mov %rbx, 3*8(%rsp)
	mov %rsi, 4*8(%rsp)
	mov %rdi, 5*8(%rsp)
	mov %rbp, 6*8(%rsp)
	.irp n, 8, 9, 10, 11, 12, 13, 14, 15
	mov %r\n, \n*8(%rsp)
	.endr
	mov 18*8(%rsp), %rcx
	mov %rcx, 0*8(%rsp)
	lea 19*8+STACK_SHIFT(%rsp), %rcx
	mov %rcx, 7*8(%rsp)
	testb $4, 17*8+1(%rsp)		/* the direction flag, which C wants clear */
	jz 1f
	cld
1:	mov %rax, %rdi
	mov %rsp, %rsi
	mov %rsp, %rbx
	and $-16, %rsp
	call runtime_dispatch
	mov %rbx, %rsp
	/* popfq is slow, so the flags are put back one kind at a time. */
	mov 17*8(%rsp), %eax
	test $4, %ah
	jz 2f
	std
2:	xchg %al, %ah
	and $8, %al
	add $0x7f, %al			/* sets the overflow flag if it was set */
	sahf
	mov 1*8(%rsp), %rdx
	mov 2*8(%rsp), %rcx
	mov 3*8(%rsp), %rbx
	mov 4*8(%rsp), %rsi
	mov 5*8(%rsp), %rdi
	.irp n, 8, 9, 10, 11
	mov \n*8(%rsp), %r\n
	.endr
	mov 0*8(%rsp), %rax
	lea 19*8(%rsp), %rsp
	ret

/*
 * A borrowed thread starts here, with its stack pointer at a struct parked_registers. Sonde
 * normally takes it back at the end of its last system call. If Sonde has died, it runs on and restores itself.
 */
errand:
	mov %rsp, %rbx
	and $-16, %rsp
	sub $16, %rsp
	mov %rsp, %r8
	mov %r10, %rcx
	call errand_run
	mov %rax, %r9			/* where Sonde looks for the result */
	mov $__NR_rt_sigprocmask, %eax
	mov $2, %edi			/* SIG_SETMASK */
	mov %rsp, %rsi
	xor %edx, %edx
	mov $8, %r10d
	syscall
errand_end:
	mov %rbx, %rsp
	jmp restore

	.section .note.GNU-stack, "", @progbits
