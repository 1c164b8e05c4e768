/* The ways into the runtime, and back to the program as it was. */
#include <asm/unistd.h>

/* The red zone and the return address: TRAMPOLINE_STACK_SHIFT. */
#define STACK_SHIFT (128 + 8)
/* From a struct parked_registers up to the program's stack pointer, as in resume.S. */
#define PARKED_SIZE (13 * 8 + 128)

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
	.long frame_index - header
	.long frames - header
	.long unwinder_find_object - header, unwinder_iterate_phdr - header
	.long unwinder_find_object_around - header, unwinder_iterate_phdr_around - header

/*
 * A stub jumps here with the hook in %rax, and the program's %rax pushed on top of the stub's return address.
 * The registers are saved in the order of their DWARF numbers.
 */
	.balign 16
	.globl runtime_hit
runtime_hit:
	.cfi_startproc
	.cfi_def_cfa_offset 2*8
	.cfi_offset %rax, -2*8
	pushfq
	.cfi_def_cfa_offset 3*8
	lea -17*8(%rsp), %rsp
	.cfi_def_cfa_offset 20*8
	mov %rdx, 1*8(%rsp)
	mov %rcx, 2*8(%rsp)
	mov %rbx, 3*8(%rsp)
	mov %rsi, 4*8(%rsp)
	mov %rdi, 5*8(%rsp)
	mov %rbp, 6*8(%rsp)
	.irp n, 8, 9, 10, 11, 12, 13, 14, 15
	mov %r\n, \n*8(%rsp)
	.endr
	.irp n, 1, 2, 3, 4, 5, 8, 9, 10, 11
	.cfi_offset \n, (\n - 20) * 8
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
	.cfi_def_cfa_register %rbx
	and $-16, %rsp
	call runtime_dispatch
	mov %rbx, %rsp
	.cfi_def_cfa_register %rsp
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
	.cfi_def_cfa_offset 8
	.irp n, 0, 1, 2, 3, 4, 5, 8, 9, 10, 11
	.cfi_restore \n
	.endr
	ret
	.cfi_endproc

/*
 * A borrowed thread starts here, with its stack pointer at a struct parked_registers. Sonde
 * normally takes it back at the end of its last system call. If Sonde has died, it runs on and restores itself.
 */
errand:
	.cfi_startproc
	.cfi_def_cfa_offset PARKED_SIZE
	.cfi_offset %rip, -STACK_SHIFT
	.cfi_offset %rbx, -PARKED_SIZE + 8
	mov %rsp, %rbx
	.cfi_def_cfa_register %rbx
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
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
