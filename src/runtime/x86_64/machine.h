#pragma once

#define MACHINE_RSEQ_SIGNATURE 0x53053053
#define MACHINE_FIRST_VECTOR 17 /* the DWARF number; sixteen of them, then the eight of the x87 */

#ifndef __ASSEMBLER__

#include <asm/prctl.h>
#include <linux/audit.h>
#include <stdbool.h>
#include <stdint.h>

#define MACHINE_AUDIT_ARCHITECTURE AUDIT_ARCH_X86_64
#define MACHINE_ELF 62 /* EM_X86_64 */
/* The kernel's name for what machine_counter() reads. */
#define MACHINE_CLOCK_SOURCE "tsc"
#define MACHINE_TRACE_CLOCK "x86-tsc" /* the same counter, in tracefs */

/* Where the C libraries keep the thread's id. Neither is believed before it is seen to be right. */
#define MACHINE_GLIBC_TID_OFFSET 0x2d0
#define MACHINE_MUSL_TID_OFFSET 0x30

/* DWARF numbers. */
#define MACHINE_STACK_POINTER 7
#define MACHINE_PROGRAM_COUNTER 16
#define MACHINE_REGISTER_COUNT 17
#define MACHINE_SYSTEM_CALL_NUMBER 0
#define MACHINE_SYSTEM_CALL_RESULT 0
/* One that a system call destroys. A STUB_INSTEAD leaves 0 there if it has made the call. */
#define MACHINE_SYSTEM_CALL_VERDICT 2

/* Which arguments of clone() these are. */
#define MACHINE_CLONE_PARENT_TID 2
#define MACHINE_CLONE_TLS 4

/* The call leaves them as they were. */
static inline uint64_t machine_system_call_argument(const uint64_t *registers, unsigned index)
{
	static const uint8_t numbers[] = { 5, 4, 1, 10, 8, 9 };
	return registers[numbers[index]];
}

static inline int64_t machine_system_call(int64_t number, const uint64_t arguments[6])
{
	register uint64_t fourth __asm__("r10") = arguments[3];
	register uint64_t fifth __asm__("r8") = arguments[4];
	register uint64_t sixth __asm__("r9") = arguments[5];
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth),
			   "r"(sixth)
			 : "rcx", "r11", "memory");
	return number;
}

static inline uint64_t machine_counter(void)
{
	uint32_t low;
	uint32_t high;
	__asm__ volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
	return (uint64_t)high << 32 | low;
}

/* Linux keeps the CPU's number in the limit of a segment, on every processor. */
static inline uint32_t machine_cpu(void)
{
	uint32_t limit = 0;
	__asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(0x7b) : "cc");
	return limit & 0xfff;
}

/* Faults where the thread has no control block. */
static inline uint64_t machine_own_thread_pointer(void)
{
	uint64_t pointer;
	__asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

/* Needs the kernel's leave: MACHINE_HWCAP2_THREAD_POINTER. */
static inline uint64_t machine_thread_pointer(void)
{
	uint64_t pointer;
	__asm__ volatile("rdfsbase %0" : "=r"(pointer));
	return pointer;
}

/* Of what a process maps unless it asks for higher addresses. */
#define MACHINE_ADDRESS_SPACE_END (((uint64_t)1 << 47) - 4096)

#define MACHINE_HWCAP2_THREAD_POINTER 2
/* For arch_prctl(). */
#define MACHINE_GET_THREAD_POINTER ARCH_GET_FS
#define MACHINE_SET_THREAD_POINTER ARCH_SET_FS
#define MACHINE_ENABLE_SHADOW_STACK 0x5001 /* ARCH_SHSTK_ENABLE, of Linux 6.6 */

/* One step of writing to a ring. commit.S knows the order of these. */
struct rseq_commit {
	const uint64_t *head;
	uint64_t expected_head;
	uint64_t *cleared; /* first, this becomes 0 */
	void *to;	   /* then these are copied */
	const void *from;
	uint64_t size;
	uint64_t *committed; /* last, this takes the value */
	uint64_t value;
};

struct rseq;

#pragma GCC visibility push(hidden)
/* Takes the step in one rseq section. False, with the last store not made, if `cpu` or the head is not as
 * given. */
bool machine_commit(const struct rseq_commit *commit, struct rseq *rseq, uint32_t cpu);
extern const char commit_section[]; /* its struct rseq_cs */
/* The program's own vector and x87 registers, which the runtime never changes. False if there is no such
 * register. */
bool machine_vector(uint32_t number, uint64_t halves[2]);
/* Calls the program's own function, and keeps the vector registers. */
uint64_t machine_call(uint64_t function);
#pragma GCC visibility pop

#endif
