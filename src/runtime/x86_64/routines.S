/* What machine.h declares, and the two functions that the compiler may call by itself. */
#include "machine/machine.h"

	.macro function name
	.balign 16
	.globl \name
	.hidden \name
\name:
	.cfi_startproc
	.endm

	.macro enter_frame
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	.endm

	.macro leave_frame
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	.endm

	.text
function machine_vector
	sub $MACHINE_FIRST_VECTOR, %edi
	cmp $16, %edi
	jae 2f
	lea 1f(%rip), %rax
	lea (%rax,%rdi,8), %rdi
	mov $1, %eax
	jmp *%rdi
	.balign 8
1:	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	movups %xmm\n, (%rsi)
	ret
	.balign 8
	.endr
2:	sub $16, %edi
	cmp $8, %edi
	jae 3f
	/* Only fxsave reads the x87 stack and changes nothing. */
	enter_frame
	sub $512, %rsp
	and $-MACHINE_STACK_ALIGNMENT, %rsp
	fxsave (%rsp)
	movzbl 3(%rsp), %ecx		/* the top of the stack, in the status word */
	shr $3, %ecx
	add %edi, %ecx
	and $7, %ecx
	movzbl 4(%rsp), %eax		/* which registers hold a value */
	shr %cl, %eax
	and $1, %eax
	shl $4, %edi
	mov 32(%rsp,%rdi), %rcx
	mov %rcx, (%rsi)
	movzwl 40(%rsp,%rdi), %ecx
	mov %rcx, 8(%rsi)
	leave_frame
	ret
3:	xor %eax, %eax
	ret
	.cfi_endproc

function machine_call
	enter_frame
	sub $512, %rsp
	and $-MACHINE_STACK_ALIGNMENT, %rsp
	fxsave64 (%rsp)
	call *%rdi
	fxrstor64 (%rsp)
	leave_frame
	ret
	.cfi_endproc

function memcpy
	mov %rdi, %rax
	cmp $64, %rdx
	ja 4f
	jmp 2f
1:	mov (%rsi,%rdx), %rcx
	mov %rcx, (%rdi,%rdx)
2:	sub $8, %rdx
	jae 1b
	add $8, %rdx
	jz 5f
3:	mov -1(%rsi,%rdx), %cl
	mov %cl, -1(%rdi,%rdx)
	dec %rdx
	jnz 3b
	ret
4:	mov %rdx, %rcx
	rep movsb
5:	ret
	.cfi_endproc

function memset
	mov %rdi, %r8
	mov %esi, %eax
	mov %rdx, %rcx
	rep stosb
	mov %r8, %rax
	ret
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
