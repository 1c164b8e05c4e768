/*
 * To make a system call in a traced process, Sonde saves a stopped thread's registers on its stack, below the
 * red zone, and sends it to code that makes the call and then loads them again. So the thread recovers by
 * itself if Sonde is killed. This file knows which registers those are, and how the kernel restarts a call.
 */
#include "arch/thread.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define USER_CODE_SEGMENT 0x33
#define DIRECTION_FLAG 0x400
#define FLAGS_ALWAYS_SET 0x202
#define PARKED_MARK 0x64656b72615021d5

bool thread_registers_get(pid_t tid, struct thread_registers *registers)
{
	struct iovec vector = { &registers->raw, sizeof(registers->raw) };
	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &vector))
		return false;
	errno = ENOEXEC;
	return vector.iov_len == sizeof(registers->raw);
}

bool thread_registers_set(pid_t tid, const struct thread_registers *registers)
{
	return !ptrace(PTRACE_SETREGS, tid, 0, &registers->raw);
}

uint64_t thread_pc(const struct thread_registers *registers)
{
	return registers->raw.rip;
}

void thread_set_pc(struct thread_registers *registers, uint64_t pc)
{
	registers->raw.rip = pc;
}

uint64_t thread_stack_pointer(const struct thread_registers *registers)
{
	return registers->raw.rsp;
}

uint64_t thread_pointer(const struct thread_registers *registers)
{
	return registers->raw.fs_base;
}

int64_t thread_system_call(const struct thread_registers *registers)
{
	return (int32_t)registers->raw.orig_rax < 0 ? -1 : (int64_t)registers->raw.orig_rax;
}

bool thread_has_result(const struct thread_registers *registers, const uint8_t code[THREAD_CODE_AROUND])
{
	static const uint8_t instruction[MACHINE_SYSTEM_CALL_SIZE] = { 0x0f, 0x05 };
	bool starts_again = registers->raw.rax == registers->raw.orig_rax &&
			    !memcmp(code + MACHINE_SYSTEM_CALL_SIZE, instruction, MACHINE_SYSTEM_CALL_SIZE);
	return !memcmp(code, instruction, MACHINE_SYSTEM_CALL_SIZE) && !starts_again;
}

uint64_t thread_argument(const struct thread_registers *registers, unsigned index)
{
	const struct user_regs_struct *raw = &registers->raw;
	return (const uint64_t[]){ raw->rdi, raw->rsi, raw->rdx, raw->r10, raw->r8, raw->r9 }[index];
}

int64_t thread_result(const struct thread_registers *registers)
{
	return (int64_t)registers->raw.rax;
}

void thread_set_result(struct thread_registers *registers, int64_t result)
{
	registers->raw.rax = (uint64_t)result;
}

int64_t thread_remote_call_result(const struct thread_registers *registers)
{
	return (int64_t)registers->raw.r9;
}

/* In the order that `restore` in runtime/x86_64/resume.S pops them. */
static void park(const struct user_regs_struct *was, struct parked_registers *parked)
{
	const uint64_t words[] = { was->rax, was->rbx, was->rcx, was->rdx,    was->rsi,	   was->rdi, was->r8,
				   was->r9,  was->r10, was->r11, PARKED_MARK, was->eflags, was->rip };
	*parked = (struct parked_registers){ .address = was->rsp - MACHINE_RED_ZONE - sizeof(words),
					     .size = sizeof(words) };
	memcpy(parked->words, words, sizeof(words));
}

void thread_park(const struct thread_registers *original, uint64_t pc, int64_t number,
		 const uint64_t arguments[6], struct parked_registers *parked,
		 struct thread_registers *redirected)
{
	struct user_regs_struct was = original->raw;
	int64_t result = thread_result(original);
	/* A thread that restores itself must start its interrupted call again, as the kernel would have. */
	if (thread_system_call(original) >= 0 && result <= RESTART_IF_ASKED &&
	    result >= RESTART_WHERE_IT_WAS) {
		was.rax = result == RESTART_WHERE_IT_WAS ? SYS_restart_syscall : was.orig_rax;
		was.rip -= MACHINE_SYSTEM_CALL_SIZE;
	}
	park(&was, parked);

	struct user_regs_struct *raw = &redirected->raw;
	*redirected = *original;
	raw->rip = pc;
	raw->rsp = parked->address;
	raw->eflags &= ~(uint64_t)DIRECTION_FLAG;
	raw->orig_rax = UINT64_MAX;
	raw->rax = (uint64_t)number;
	raw->rdi = arguments[0];
	raw->rsi = arguments[1];
	raw->rdx = arguments[2];
	raw->r10 = arguments[3];
	raw->r8 = arguments[4];
	raw->r9 = arguments[5];
}

void thread_park_after_call(const struct thread_registers *original, struct parked_registers *parked)
{
	park(&original->raw, parked);
}

void thread_send_to_resume(struct thread_registers *registers, uint64_t pc, uint64_t parked, uint64_t calls)
{
	registers->raw.rip = pc;
	registers->raw.rbx = parked;
	registers->raw.rsp = calls;
	/* A handler ends a call that has a count. Where the call has none, the kernel's own choice stands. */
	if (thread_result(registers) != RESTART_IF_ASKED)
		thread_set_result(registers, RESTART_UNLESS_HANDLED);
}

uint64_t thread_resume_frame(const struct thread_registers *registers)
{
	return registers->raw.rbx;
}

void thread_unpark(struct thread_registers *registers, const struct parked_registers *parked, int64_t number,
		   int64_t result)
{
	struct user_regs_struct *raw = &registers->raw;
	unsigned long long mark;
	unsigned long long *const places[] = { &raw->rax, &raw->rbx,	&raw->rcx, &raw->rdx, &raw->rsi,
					       &raw->rdi, &raw->r8,	&raw->r9,  &raw->r10, &raw->r11,
					       &mark,	  &raw->eflags, &raw->rip };
	size_t count = sizeof(places) / sizeof(*places);
	for (size_t i = 0; i < count; i++)
		*places[i] = parked->words[i];
	raw->rsp = parked->address + count * sizeof(uint64_t) + MACHINE_RED_ZONE;
	raw->orig_rax = (uint64_t)number;
	thread_set_result(registers, result);
}

bool thread_stack_has_pc(const uint64_t *words, size_t count, size_t index, uint64_t *stack_pointer)
{
	*stack_pointer = 0;
	if (index >= 2 && words[index - 2] == PARKED_MARK)
		return true;
	/* A signal frame has rsp, rip, the flags and the segments, in that order. */
	if (index < 1 || index + 2 >= count || (uint16_t)words[index + 2] != USER_CODE_SEGMENT ||
	    (words[index + 1] & (FLAGS_ALWAYS_SET | UINT64_MAX << 22)) != FLAGS_ALWAYS_SET)
		return false;
	*stack_pointer = words[index - 1];
	return true;
}
