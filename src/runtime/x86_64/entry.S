/* The ways into the runtime, and back to the program as it was. */
#include <asm/unistd.h>

#include "machine/machine.h"
#include "runtime/receivers.h"
#include "runtime/stacks.h"

/* The red zone and the return address: TRAMPOLINE_STACK_SHIFT. */
#define STACK_SHIFT (MACHINE_RED_ZONE + MACHINE_CALL_PUSHES)
/* From a struct parked_registers up to the program's stack pointer, as in resume.S. */
#define PARKED_SIZE (13 * 8 + MACHINE_RED_ZONE)
#define SIG_BLOCK 0
#define SIG_SETMASK 2
#define SIGTRAP 5
#define SIGSYS 31
#define FUTEX_WAIT_PRIVATE 128
#define FUTEX_TID_MASK 0x3fffffff
/* While all the spare stacks are taken. */
#define NAP_NS 100000
#define NAPS 1000
/* The return address of take_stack, and the word that it pushes. */
#define TAKE_STACK_DEPTH 16

/* What a hit keeps on the program's stack, from %rbx. The second group only if it leaves that stack. */
#define KEPT_RBX 0
#define KEPT_RDX 8
#define KEPT_RCX 16
#define KEPT_FLAGS 24
#define KEPT_RAX 32
#define KEPT_SIZE 40
#define KEPT_RSI (-8)
#define KEPT_RDI (-16)
#define KEPT_R10 (-24)
#define KEPT_R11 (-32)
#define KEPT_HOOK (-40)
#define KEPT_MASK (-48)

	.macro keep register
	push \register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \register, 0
	.endm

	.macro give_back register
	pop \register
	.cfi_adjust_cfa_offset -8
	.cfi_restore \register
	.endm

/* With the address of the new mask in %rsi, and of the old one in %rdx. */
	.macro change_signal_mask how
	mov $__NR_rt_sigprocmask, %eax
	mov $\how, %edi
	mov $8, %r10d
	syscall
	.endm

	.section .header, "ax"
header:	/* struct runtime_header */
	.long runtime_hit - header
	.long remote_call - header
	.long remote_call_end - header
	.long system_call - header
	.long resume - header
	.long resume_call_end - header
	.long bootstrap_end - header
	.long commit_section - header
	.long frame_index - header
	.long frames - header
	.long unwinder_find_object - header, unwinder_iterate_phdr - header
	.long unwinder_find_object_around - header, unwinder_iterate_phdr_around - header
	.long receivers_add_provider - header, receivers_remove_provider - header
	.long settle_receivers - header

/*
 * A stub jumps here with the hook in %rax, and the program's %rax pushed on top of the stub's return address.
 * stacks.h says which stack the rest runs on.
 */
	.balign 16
	.globl runtime_hit
runtime_hit:
	.cfi_startproc
	.cfi_def_cfa_offset 16
	.cfi_offset %rax, -16
	pushfq
	.cfi_adjust_cfa_offset 8
	keep %rcx
	keep %rdx
	keep %rbx
	cmpl $0, runtime+DATA_PID(%rip)
	je leave_stack
	cmpb $0, runtime+DATA_DISTRUST(%rip)
	jne leave_stack
	mov runtime+DATA_TID_OFFSET(%rip), %ecx
	mov %fs:(%rcx), %ecx
	mov %ecx, %ebx
	and $THREAD_SLOTS-1, %ebx
	shl $THREAD_SLOT_SHIFT, %ebx
	lea runtime+DATA_THREAD_SLOTS(%rip), %rdx
	add %rbx, %rdx
	or runtime+DATA_RECORDING(%rip), %rcx
	cmp SLOT_CHECKED(%rdx), %rcx
	jne leave_stack
	cmp SLOT_STACK_LOW(%rdx), %rsp
	jb leave_stack
	cmp SLOT_STACK_HIGH(%rdx), %rsp
	jae leave_stack
	mov %rsp, %rbx
	mov %rdx, %rcx
	incl SLOT_DEPTH(%rdx)
	call dispatch
	decl SLOT_DEPTH(%rdx)
back_to_program:
	.cfi_remember_state
	/* popfq is slow, so the flags are put back one kind at a time. */
	mov KEPT_FLAGS(%rsp), %eax
	test $4, %ah
	jz 1f
	std
1:	xchg %al, %ah
	and $8, %al
	add $0x7f, %al			/* sets the overflow flag if it was set */
	sahf
	give_back %rbx
	give_back %rdx
	give_back %rcx
	pop %rax
	.cfi_adjust_cfa_offset -8
	give_back %rax
	ret

leave_stack:
	.cfi_restore_state
	mov %rsp, %rbx
	.cfi_def_cfa_register %rbx
	push %rsi
	.cfi_rel_offset %rsi, KEPT_RSI
	push %rdi
	.cfi_rel_offset %rdi, KEPT_RDI
	push %r10
	.cfi_rel_offset %r10, KEPT_R10
	push %r11
	.cfi_rel_offset %r11, KEPT_R11
	push %rax
	push $-1			/* no real mask, since SIGKILL cannot be blocked */
	/* If the stack overflows, it must do so now: a fault whose signal is blocked kills the process. */
	movq $0, -TAKE_STACK_DEPTH(%rsp)
	testb $FORBIDS_SIGNAL_MASK, runtime+DATA_FORBIDDEN(%rip)
	jnz 1f
	lea all_but_traps(%rip), %rsi
	mov %rsp, %rdx
	change_signal_mask SIG_BLOCK
1:	cmpq $-1, KEPT_MASK(%rbx)
	je 2f
	call take_stack
	jmp 3f
2:	call take_no_stack
3:	mov %rbx, -8(%rcx)		/* where Sonde looks for the stack that the thread came from */
	lea -8(%rcx), %rsp
	mov KEPT_RSI(%rbx), %rsi
	mov KEPT_RDI(%rbx), %rdi
	mov KEPT_R10(%rbx), %r10
	mov KEPT_R11(%rbx), %r11
	mov KEPT_HOOK(%rbx), %rax
	xor %ecx, %ecx
	call dispatch
	lea KEPT_MASK(%rbx), %rsp
	lock decl (%rdx)
	cmpq $-1, KEPT_MASK(%rbx)
	je 4f
	mov %rsp, %rsi
	xor %edx, %edx
	change_signal_mask SIG_SETMASK
4:	lea KEPT_R11(%rbx), %rsp
	.irp name, r11, r10, rdi, rsi
	pop %\name
	.cfi_restore %\name
	.endr
	jmp back_to_program
	.cfi_endproc

/*
 * Calls runtime_dispatch() with the hook in %rax, the slot in %rcx, and the program's registers in the order
 * of their DWARF numbers. It may change the program's %rax and %rcx. Keeps all registers but those two.
 */
dispatch:
	.cfi_startproc
	keep %rbp
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
	sub $18*8, %rsp
	and $-MACHINE_STACK_ALIGNMENT, %rsp
	mov %rdx, 17*8(%rsp)
	mov %rsi, 4*8(%rsp)
	mov %rdi, 5*8(%rsp)
	.irp n, 8, 9, 10, 11, 12, 13, 14, 15
	mov %r\n, \n*8(%rsp)
	.endr
	mov %rax, %rdi
	mov %rsp, %rsi
	mov %rcx, %rdx
	mov KEPT_RAX(%rbx), %rax
	mov %rax, 0*8(%rsp)
	mov KEPT_RDX(%rbx), %rax
	mov %rax, 1*8(%rsp)
	mov KEPT_RCX(%rbx), %rax
	mov %rax, 2*8(%rsp)
	mov KEPT_RBX(%rbx), %rax
	mov %rax, 3*8(%rsp)
	mov (%rbp), %rax
	mov %rax, 6*8(%rsp)
	lea KEPT_SIZE+STACK_SHIFT(%rbx), %rax
	mov %rax, 7*8(%rsp)
	testb $4, KEPT_FLAGS+1(%rbx)	/* the direction flag, which C wants clear */
	jz 1f
	cld
1:	call runtime_dispatch
	mov 0*8(%rsp), %rax
	mov %rax, KEPT_RAX(%rbx)
	mov 2*8(%rsp), %rax
	mov %rax, KEPT_RCX(%rbx)
	mov 4*8(%rsp), %rsi
	mov 5*8(%rsp), %rdi
	.irp n, 8, 9, 10, 11
	mov \n*8(%rsp), %r\n
	.endr
	mov 17*8(%rsp), %rdx
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
	.cfi_endproc

/*
 * Gives the top of a spare stack in %rcx, and in %rdx the count to lower when the thread has left it. If none
 * comes free in time, that is the caller's own stack pointer. Changes %rax, %rsi, %rdi, %r10 and %r11.
 */
take_stack:
	.cfi_startproc
	push $NAPS
	.cfi_adjust_cfa_offset 8
1:	lea runtime+DATA_STACKS_TAKEN-4(%rip), %rdx
	xor %ecx, %ecx
2:	cmp $SPARE_STACKS*SPARE_STACK_SIZE, %ecx
	je 4f
	add $4, %rdx
	add $SPARE_STACK_SIZE, %ecx
	cmpl $0, (%rdx)
	jne 2b
	lock btsl $0, (%rdx)
	jc 2b
	lea runtime+DATA_SPARE_STACKS(%rip), %rax
	cmp $FIRST_SPARE_STACKS*SPARE_STACK_SIZE, %ecx
	jbe 3f
	/* The claim came first, so Sonde will not unmap these stacks now. */
	sub $FIRST_SPARE_STACKS*SPARE_STACK_SIZE, %ecx
	mov runtime+DATA_MORE_STACKS(%rip), %rax
	test %rax, %rax
	jnz 3f
	movl $0, (%rdx)
4:	testb $FORBIDS_FUTEX, runtime+DATA_FORBIDDEN+1(%rip)
	jnz 5f
	mov $__NR_futex, %eax
	lea nap(%rip), %r10
	mov %r10, %rdi			/* a word that is 0, and that nobody wakes */
	mov $FUTEX_WAIT_PRIVATE, %esi
	xor %edx, %edx
	syscall
	decl (%rsp)
	jnz 1b
	jmp 5f
3:	add %rax, %rcx
	pop %rax
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_adjust_cfa_offset 8
5:	pop %rax
	.cfi_adjust_cfa_offset -8
take_no_stack:
	lea runtime+DATA_WITHOUT_SPARE(%rip), %rdx
	lock incl (%rdx)
	lea 8(%rsp), %rcx
	ret
	.cfi_endproc

	.balign 8
nap:	.quad 0, NAP_NS
all_but_traps:
	.quad ~(1 << (SIGTRAP - 1) | 1 << (SIGSYS - 1))
all_signals:
	.quad -1

/*
 * A remote call starts here, with its stack pointer at a struct parked_registers. Sonde
 * normally takes it back at the end of its last system call. If Sonde has died, it runs on and restores itself.
 */
remote_call:
	.cfi_startproc
	.cfi_def_cfa_offset PARKED_SIZE
	.cfi_offset %rip, -STACK_SHIFT
	.cfi_offset %rbx, -PARKED_SIZE + 8
	mov %rsp, %rbx
	.cfi_def_cfa_register %rbx
	push %rdi
	push %r10
	mov %rsi, %r8
	mov %rdx, %r9
	lea all_signals(%rip), %rsi
	push $0
	mov %rsp, %rdx
	change_signal_mask SIG_SETMASK
	call take_stack
	and $-MACHINE_STACK_ALIGNMENT, %rcx
	mov %rbx, -8(%rcx)
	lea -8(%rcx), %rsp
	push %rdx
	mov -8(%rbx), %rdi
	mov %r8, %rsi
	mov %r9, %rdx
	mov -16(%rbx), %rcx
	call remote_call_run
	mov %rax, %r9			/* where Sonde looks for the result */
	pop %rdx
	lea -24(%rbx), %rsp
	lock decl (%rdx)
	mov %rsp, %rsi
	xor %edx, %edx
	change_signal_mask SIG_SETMASK
remote_call_end:
	mov %rbx, %rsp
	jmp restore
	.cfi_endproc

/* It starts as a remote call does, but stays on the thread's own stack, since it calls the program's libraries. */
settle_receivers:
	.cfi_startproc
	.cfi_def_cfa_offset PARKED_SIZE
	.cfi_offset %rip, -STACK_SHIFT
	lea receivers_settle(%rip), %rdi
	call machine_call
	jmp restore
	.cfi_endproc

/* See receivers.h. No callback is variadic, so %rax is free. */
	.balign 16
	.globl receiver_gate
	.hidden receiver_gate
receiver_gate:
	.cfi_startproc
	mov RECEIVER_WANTED(%rdi), %rax
	test %rax, %rax
	jz 1f
	cmp RECEIVER_GRANTED(%rdi), %rax
	jne 1f
	/* The control page comes first. A Sonde that takes over changes the recording before it brings its own. */
	mov runtime(%rip), %rax
	testl $FUTEX_TID_MASK, (%rax)
	jz 1f
	mov runtime+DATA_RECORDING(%rip), %rax
	cmp RECEIVER_RECORDING(%rdi), %rax
	jne 1f
	jmp *RECEIVER_CALLBACK(%rdi)
1:	ret
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
