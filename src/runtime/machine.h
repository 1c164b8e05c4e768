/* What the runtime and libsonde need of the processor. Each architecture has it inline, or in assembly. */
#pragma once

#include "machine/machine.h"

/* `registers` are a hit's, by DWARF number. A system call leaves its arguments as they were. */
static inline uint64_t machine_system_call_argument(const uint64_t *registers, unsigned index);
/* At the entry or an exit of the call whose stack pointer at entry is `frame`. */
static inline uint64_t machine_return_address(const uint64_t *registers, uint64_t frame);
/* Whether the low half of that call's return address may still be this, at any point inside the call. */
static inline bool machine_frame_returns_to(uint64_t frame, uint32_t return_address);
/* At the entry of a C function. */
static inline uint64_t machine_first_argument(const uint64_t *registers);
/* Undoes what glibc does to the pointers in a jmp_buf. */
static inline uint64_t machine_glibc_demangle(uint64_t word, uint64_t thread_pointer);
static inline int64_t machine_system_call(int64_t number, const uint64_t arguments[6]);
static inline uint64_t machine_counter(void);
static inline uint32_t machine_cpu(void);
/* The first faults in a thread with no control block. The second needs MACHINE_CAN_READ_THREAD_POINTER. */
static inline uint64_t machine_own_thread_pointer(void);
static inline uint64_t machine_thread_pointer(void);

/* The stores of one write to a ring. commit.S knows the order of these. */
struct rseq_commit {
	const uint64_t *head;
	uint64_t expected_head;
	uint64_t *cleared; /* first, this becomes 0 */
	void *to;	   /* then these are copied */
	const void *from;
	uint64_t size;
	uint64_t *committed; /* last, this takes the value */
	uint64_t value;
	const uint64_t *guard; /* unless NULL, a second word that must be as expected */
	uint64_t expected_guard;
};

struct rseq;

#pragma GCC visibility push(hidden)
/* Makes them in one rseq section. False, without the last store, if `cpu`, the head or the guard differs. */
bool machine_commit(const struct rseq_commit *commit, struct rseq *rseq, uint32_t cpu);
extern const char commit_section[]; /* its struct rseq_cs */
/*
 * Reads a vector or float register of the program, which the runtime never changes. False if there is none.
 */
bool machine_vector(uint32_t number, uint64_t halves[2]);
/* Calls the program's own function, and keeps the vector registers. */
uint64_t machine_call(uint64_t function);
#pragma GCC visibility pop

#if defined(__x86_64__)
#include "runtime/x86_64/machine.h"
#endif
