/* The registers and the stack of a thread that ptrace has stopped. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#include "machine/machine.h"

struct thread_registers {
	struct user_regs_struct raw;
};

/* False, with errno set, on failure; errno is ENOEXEC for a thread of another word size. */
bool thread_registers_get(pid_t tid, struct thread_registers *registers);
bool thread_registers_set(pid_t tid, const struct thread_registers *registers);

uint64_t thread_pc(const struct thread_registers *registers);
void thread_set_pc(struct thread_registers *registers, uint64_t pc);
uint64_t thread_stack_pointer(const struct thread_registers *registers);
uint64_t thread_pointer(const struct thread_registers *registers);

/* The system call that the thread is in, or -1. */
int64_t thread_system_call(const struct thread_registers *registers);
/*
 * Whether thread_result() is that call's result. It is not once the kernel has set the thread up to start the
 * call again, or to run a handler. `code` is the bytes around the program counter, which is at their middle.
 */
#define THREAD_CODE_AROUND (2 * MACHINE_SYSTEM_CALL_SIZE)
bool thread_has_result(const struct thread_registers *registers, const uint8_t code[THREAD_CODE_AROUND]);
uint64_t thread_argument(const struct thread_registers *registers, unsigned index);
int64_t thread_result(const struct thread_registers *registers);
void thread_set_result(struct thread_registers *registers, int64_t result);
int64_t thread_remote_call_result(const struct thread_registers *registers);

/* The kernel's own results, for a call that it will start again. */
#define RESTART_IF_ASKED (-512)
#define RESTART_ALWAYS (-513)
#define RESTART_UNLESS_HANDLED (-514)
#define RESTART_WHERE_IT_WAS (-516)

/* All that a held thread needs to restore itself, and where on its stack that goes. */
struct parked_registers {
	uint64_t address;
	size_t size;
	uint64_t words[16];
};

/* Gives the registers that run the runtime's code at `pc`, with a system call's number and arguments. */
void thread_park(const struct thread_registers *original, uint64_t pc, int64_t number,
		 const uint64_t arguments[6], struct parked_registers *parked,
		 struct thread_registers *redirected);

/* The same for a thread that is to go on after its system call, with a result that is yet to be stored. */
void thread_park_after_call(const struct thread_registers *original, struct parked_registers *parked);
/* Sends it to the runtime's `resume`, at `pc`, with the addresses of that frame and of its first call. */
void thread_send_to_resume(struct thread_registers *registers, uint64_t pc, uint64_t parked, uint64_t calls);
/* For a thread that is there: the address of its parked registers. */
uint64_t thread_resume_frame(const struct thread_registers *registers);
/* Undoes that: the thread is at the end of the program's own call again, which has this result. */
void thread_unpark(struct thread_registers *registers, const struct parked_registers *parked, int64_t number,
		   int64_t result);

/*
 * Whether `words[index]` of a stack is an address at which the thread will go on, kept by a signal frame or
 * by thread_park(). If so, `stack_pointer` is that moment's, or 0 where it is on this stack anyway.
 */
bool thread_stack_has_pc(const uint64_t *words, size_t count, size_t index, uint64_t *stack_pointer);
