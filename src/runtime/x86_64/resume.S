/*
 * What a thread runs on its way back to the program, with its own registers parked on its stack by
 * thread_park(). These bytes work at any address, and Sonde copies them into spare bytes of the program's
 * code for as long as the process has no runtime.
 */
#include <asm/errno.h>
#include <asm/unistd.h>

#include "machine/machine.h"
#include "runtime/resume.h"

#define PARKED_WORDS 13
#define MSG_NOSIGNAL 0x4000
/* From the parked registers up to the program's stack pointer. */
#define PARKED_SIZE (PARKED_WORDS * 8 + MACHINE_RED_ZONE)

	.macro label name
	.globl \name
	.hidden \name
\name:
	.endm

	.text
	.cfi_startproc
	.cfi_def_cfa %rsp, PARKED_SIZE
	.cfi_offset %rip, -MACHINE_RED_ZONE - 8
	.cfi_offset %rbx, -PARKED_SIZE + 8

/* A held thread makes one system call. Sonde normally takes it back there, before it restores itself. */
label system_call
	syscall
label restore
	.irp name, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	pop %\name
	.cfi_adjust_cfa_offset -8
	.endr
	lea 8(%rsp), %rsp		/* the mark */
	.cfi_adjust_cfa_offset -8
	popfq
	.cfi_adjust_cfa_offset -8
	.cfi_restore %rbx
	ret $MACHINE_RED_ZONE

/*
 * Finishes a call that a stop has cut short: see resume.h. %rbx points to the parked registers, and %rsp to the
 * next struct resume_call.
 *
 * Sonde leaves the thread at `resume`, as if it had just been interrupted in a system call there. So the kernel
 * decides, as it would have for the program's own call. If it runs a signal handler, the thread goes on at
 * `resume`, with -EINTR. Otherwise the kernel goes back by the length of a system call instruction, to the jump.
 */
	.cfi_def_cfa %rbx, PARKED_SIZE
	.cfi_offset %rbx, -PARKED_SIZE + 8
	nop				/* an unwinder looks one byte back */
	.byte 0xeb, make_call - resume	/* a jmp of exactly two bytes */
label resume
failed:
	mov RESUME_DONE(%rbx), %rcx
	test %rcx, %rcx
	cmovnz %rcx, %rax
	mov %rax, (%rbx)
	mov %rbx, %rsp
	jmp restore

/* %rdx still points to the time that is left, and %r10, %r8 and %r9 are 0. */
look_for_shutdown:
	movl $RESUME_SHUTDOWN_PERIOD, 8(%rdx)
	mov $__NR_sendto, %eax
	mov RESUME_POLLED_FILE(%rbx), %edi
	xor %edx, %edx
	mov $MSG_NOSIGNAL, %r10d
	syscall
	cmp $-EPIPE, %rax
	jne make_call
	jmp failed

polled:
	test %rax, %rax
	jz look_for_shutdown
	cmp $-EINTR, %rax
	je failed
	movzwl RESUME_EVENTS_SEEN(%rbx), %ecx
	not %rcx
	test %rcx, RESUME_CALL_EXPECTED(%rsp)
	jz failed
next:
	add $RESUME_CALL_SIZE, %rsp
make_call:
	mov (%rsp), %rax
	mov 8(%rsp), %rdi
	mov 16(%rsp), %rsi
	mov 24(%rsp), %rdx
	mov 32(%rsp), %r10
	mov 40(%rsp), %r8
	mov 48(%rsp), %r9
	syscall
label resume_call_end
	cmp RESUME_CALL_SPECIAL(%rsp), %rax
	cmove RESUME_CALL_SUBSTITUTE(%rsp), %rax
	je failed
	cmpq $__NR_ppoll, (%rsp)
	je polled
	test %rax, %rax
	js failed
	add %rax, RESUME_DONE(%rbx)
	cmp RESUME_CALL_EXPECTED(%rsp), %rax
	je next
	jmp failed
label bootstrap_end
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
