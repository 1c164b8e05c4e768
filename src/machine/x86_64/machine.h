/* The constants of x86-64. Whoever uses one that names a constant of the kernel includes its header. */
#pragma once

/*
 * Some architectures have pages of several sizes. Memory is readable or not in aligned units of the least.
 * The parts of a layout that are mapped or protected apart are aligned to the greatest. Anything else needs
 * machine_page_size().
 */
#define MACHINE_MIN_PAGE_SHIFT 12
#define MACHINE_MAX_PAGE 4096
#define MACHINE_ADDRESS_SPACE_END ((UINT64_C(1) << 47) - 4096) /* unless a process asks for more */

#define MACHINE_INSTRUCTION_LIMIT 15 /* bytes */
#define MACHINE_BREAKPOINT "\xcc"    /* what debuggers and uprobes write over an instruction's start */
#define MACHINE_JUMP_SIZE 5
#define MACHINE_JUMP_REACH (UINT64_C(2) << 30) /* either way; a moved instruction's operands reach as far */
/* A machine with only one jump gives its size again. The reach counts from the short jump's end. */
#define MACHINE_SHORT_JUMP_SIZE 2
#define MACHINE_SHORT_JUMP_BACK 128
#define MACHINE_SHORT_JUMP_FORWARD 127

/* Registers, by their DWARF numbers. A hit saves the first MACHINE_REGISTER_COUNT. */
#define MACHINE_SECOND_ARGUMENT 4
#define MACHINE_THIRD_ARGUMENT 1
#define MACHINE_STACK_POINTER 7
#define MACHINE_PROGRAM_COUNTER 16
#define MACHINE_REGISTER_COUNT 17
#define MACHINE_CALLEE_SAVED 3, 6, 12, 13, 14, 15 /* those that a function gives back as it found them */
#define MACHINE_FIRST_VECTOR 17			  /* sixteen of them, then the eight of the x87 */

#define MACHINE_RED_ZONE 128	   /* bytes below the stack pointer that a function may use */
#define MACHINE_STACK_ALIGNMENT 16 /* at a call */
#define MACHINE_CALL_PUSHES 8	   /* bytes: the return address */
/* The line in /proc/PID/status, and the word in it, by which a thread is seen to have a shadow stack. */
#define MACHINE_FEATURES_FIELD "x86_Thread_features"
#define MACHINE_SHADOW_STACK_FEATURE "shstk"

/* The thread's id, from the thread pointer. Neither is believed before it is seen to be right. */
#define MACHINE_GLIBC_TID_OFFSET 0x2d0
#define MACHINE_MUSL_TID_OFFSET 0x30
#define MACHINE_JUMP_BUFFER_STACK 48	  /* where the jmp_buf of either library has the stack pointer */
#define MACHINE_RSEQ_SIGNATURE 0x53053053 /* glibc's */

#define MACHINE_SYSTEM_CALL_SIZE 2		     /* of the instruction, with no prefix */
#define MACHINE_AUDIT_ARCHITECTURE AUDIT_ARCH_X86_64 /* as a seccomp filter sees it */
/* The registers of a system call. It destroys the last, where a STUB_INSTEAD leaves 0 if it made the call. */
#define MACHINE_SYSTEM_CALL_NUMBER 0
#define MACHINE_SYSTEM_CALL_RESULT 0
#define MACHINE_SYSTEM_CALL_VERDICT 2
/* Which arguments of clone() these are. */
#define MACHINE_CLONE_PARENT_TID 2
#define MACHINE_CLONE_TLS 4
/* Calls that not every machine has. Each that is missing gets a different number that no call has. */
#define MACHINE_SYS_fork __NR_fork
#define MACHINE_SYS_vfork __NR_vfork
#define MACHINE_SYS_poll __NR_poll
#define MACHINE_SYS_epoll_wait __NR_epoll_wait
#define MACHINE_SYS_arch_prctl __NR_arch_prctl
/* Options of that last call. */
#define MACHINE_SET_THREAD_POINTER ARCH_SET_FS
#define MACHINE_ENABLE_SHADOW_STACK 0x5001 /* ARCH_SHSTK_ENABLE, of Linux 6.6 */
/* Whether machine_thread_pointer() works, the call to make if not, and its entry in SYSTEM_CALLS. */
#define MACHINE_CAN_READ_THREAD_POINTER() (getauxval(AT_HWCAP2) & 2)
#define MACHINE_ASK_THREAD_POINTER(call, to) call(arch_prctl, ARCH_GET_FS, to)
#define MACHINE_SYSTEM_CALLS(X) X(arch_prctl)

/* The kernel's names for the cycle counter, machine_counter(): as a clock source, and in tracefs. */
#define MACHINE_CLOCK_SOURCE "tsc"
#define MACHINE_TRACE_CLOCK "x86-tsc"

#ifndef __ASSEMBLER__

#include <stdbool.h>
#include <stdint.h>

/* Where this varies, the runtime has no C library to ask, and must be told by Sonde. */
static inline uint64_t machine_page_size(void)
{
	return 4096;
}

/* Gives the word that, at the end of a jump and at `address`, makes it lead to `target`. False if too far. */
static inline bool machine_aim_jump(uint64_t address, uint64_t target, int32_t *word)
{
	int64_t distance = (int64_t)(target - (address + sizeof(*word)));
	*word = (int32_t)distance;
	return distance == *word;
}

#endif
