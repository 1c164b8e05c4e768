/* machine_commit(), for the runtime and for libsonde. */
#include <cet.h>

#include "machine/machine.h"

	.text
	.balign 16
	.globl machine_commit
	.hidden machine_commit
machine_commit:
	.cfi_startproc
	mov %rdi, %r8
	mov %rsi, %r9
	lea commit_section(%rip), %rax
	mov %rax, 8(%r9)		/* rseq_cs */
commit_start:
	cmp %edx, 4(%r9)		/* cpu_id */
	jne commit_failed
	mov 0(%r8), %rax
	mov (%rax), %rax
	cmp 8(%r8), %rax
	jne commit_failed
	mov 64(%r8), %rax
	test %rax, %rax
	jz 5f
	mov (%rax), %rax
	cmp 72(%r8), %rax
	jne commit_failed
5:	mov 16(%r8), %rax
	movq $0, (%rax)
	mov 24(%r8), %rdi
	mov 32(%r8), %rsi
	mov 40(%r8), %rcx
	jmp 2f
1:	mov (%rsi), %rax
	mov %rax, (%rdi)
	add $8, %rsi
	add $8, %rdi
2:	sub $8, %rcx
	jae 1b
	add $8, %rcx
	jz 4f
3:	mov -1(%rsi,%rcx), %al
	mov %al, -1(%rdi,%rcx)
	dec %rcx
	jnz 3b
4:	mov 48(%r8), %rdi
	mov 56(%r8), %rax
	mov %rax, (%rdi)
commit_end:
	movq $0, 8(%r9)			/* so that others can tell when it is in here */
	mov $1, %eax
	ret
	.long MACHINE_RSEQ_SIGNATURE
commit_failed:
	movq $0, 8(%r9)
	xor %eax, %eax
	ret
	.cfi_endproc

#ifdef MACHINE_HAS_LOADER
	.section .data.rel.ro, "aw"
#define ORIGIN 0
#else
/* The two addresses are given as distances from the structure itself: see struct runtime_header. */
#define ORIGIN commit_section
#endif
	.balign 32
	.globl commit_section
	.hidden commit_section
commit_section:				/* struct rseq_cs */
	.long 0, 0
	.quad commit_start - ORIGIN
	.quad commit_end - commit_start
	.quad commit_failed - ORIGIN

	.section .note.GNU-stack, "", @progbits
