/* Runs before and after those of the program's system calls that change what the runtime may rely on: its
 * threads, its user, its seccomp filters, its code and its locks. Their arguments may be wild pointers. */
#include <linux/fcntl.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/seccomp.h>

#include "runtime/runtime.h"

#define ARGUMENT(index) machine_system_call_argument(registers, index)

static bool read_argument(uint64_t address, void *to, size_t size)
{
	struct thread thread;
	thread_identify(&thread);
	return read_safely(WRITER_TID(thread.writer), address, to, size) == VALUE_OK;
}

static void before_clone3(uint64_t address, uint64_t size)
{
	struct clone_args arguments;
	if (size < CLONE_ARGS_SIZE_VER0)
		return;
	if (read_argument(address, &arguments, CLONE_ARGS_SIZE_VER0))
		thread_before_clone(arguments.flags, arguments.tls, arguments.parent_tid);
	else if (address)
		thread_distrust_all();
}

static bool fetch_instruction(const void *filter, uint32_t index, struct sock_filter *instruction)
{
	const struct sock_fprog *program = filter;
	return index < program->len &&
	       read_argument((uintptr_t)(program->filter + index), instruction, sizeof(*instruction));
}

/* The filter is checked before it takes effect. If the kernel refuses it, Sonde is only too careful. */
static void before_seccomp(bool is_strict, uint64_t filter_address)
{
	struct sock_fprog program;
	uint64_t forbidden = SYSTEM_ALL;
	if (is_strict) {
		clock_forbid();
	} else if (!filter_address) {
		return; /* a way to ask whether the kernel has seccomp */
	} else if (read_argument(filter_address, &program, sizeof(program))) {
		forbidden = system_calls_punished(fetch_instruction, &program);
	}
	readable_before_filter();
	if (forbidden & (SYSTEM_BIT(mmap) | SYSTEM_BIT(madvise))) {
		scratch_prepare();
		carried_prepare();
	}
	__atomic_fetch_or(&runtime.settings.forbidden, forbidden, __ATOMIC_SEQ_CST);
}

static void before_prctl(const uint64_t *registers)
{
	if ((int)ARGUMENT(0) == PR_SET_SECCOMP)
		before_seccomp(ARGUMENT(1) == SECCOMP_MODE_STRICT, ARGUMENT(2));
	else if ((int)ARGUMENT(0) == PR_SET_TSC && (int)ARGUMENT(1) == PR_TSC_SIGSEGV)
		clock_forbid();
}

/* Makes the program's call a harmless one that succeeds, after the runtime has made the real one. Only the
 * number can be changed, since the program counts on a call to leave its arguments as they were. */
static void succeed(uint64_t *registers)
{
	registers[MACHINE_SYSTEM_CALL_NUMBER] = __NR_sched_yield; /* which returns 0 */
}

/* A filter can also make that call fail. */
static bool can_succeed(void)
{
	return !system_call(sched_yield, 0);
}

static void before_mlockall(uint64_t *registers)
{
	if (can_succeed() && locking_lock_all((uint32_t)ARGUMENT(0)))
		succeed(registers);
}

static void before_madvise(uint64_t *registers)
{
	if (patched_text_advise(ARGUMENT(0), ARGUMENT(1), (uint32_t)ARGUMENT(2)) && can_succeed())
		succeed(registers);
}

/* If the program has to repeat the call, it sets the ids that the thread already has, which is allowed. */
static void before_user_change(uint64_t *registers)
{
	const uint64_t arguments[6] = { ARGUMENT(0), ARGUMENT(1), ARGUMENT(2) };
	if (users_change((uint32_t)registers[MACHINE_SYSTEM_CALL_NUMBER], arguments) && can_succeed())
		succeed(registers);
}

/*
 * A moved call would kill a thread that has a shadow stack, so Sonde is asked to leave first. If it does not,
 * the program gets EINVAL, as from a kernel without them: madvise() finds the option to be no page's address.
 */
static void before_shadow_stack(uint64_t *registers)
{
	store(&runtime.settings.wants_shadow_stack, true);
	request_send(REQUEST_LOADER, 0, 0);
	if (load(&ledger.applied) && !is_forbidden(madvise))
		registers[MACHINE_SYSTEM_CALL_NUMBER] = __NR_madvise;
	store(&runtime.settings.wants_shadow_stack, false);
}

/* musl forks this way. Sonde hooks that only for the sake of scopes. */
static void before_plain_fork(void)
{
	struct thread thread;
	thread_identify(&thread);
	nests_before_fork(&thread);
}

void system_call_begins(uint64_t *registers)
{
	switch ((uint32_t)registers[MACHINE_SYSTEM_CALL_NUMBER]) {
	case MACHINE_SYS_fork:
		before_plain_fork();
		break;
	case MACHINE_SYS_vfork:
		thread_before_clone(CLONE_VM | CLONE_VFORK, 0, 0);
		break;
	case __NR_clone:
		thread_before_clone(ARGUMENT(0), ARGUMENT(MACHINE_CLONE_TLS),
				    ARGUMENT(MACHINE_CLONE_PARENT_TID));
		break;
	case __NR_clone3:
		before_clone3(ARGUMENT(0), ARGUMENT(1));
		break;
	case __NR_execve:
		request_send(REQUEST_EXEC, ARGUMENT(0), AT_FDCWD);
		break;
	case __NR_execveat:
		request_send(REQUEST_EXEC, ARGUMENT(1), (int32_t)ARGUMENT(0));
		break;
	case __NR_unshare:
	case __NR_setns:
		/* Its children may have ids that mean other threads to Sonde. */
		if (registers[MACHINE_SYSTEM_CALL_NUMBER] == __NR_setns || (ARGUMENT(0) & CLONE_NEWPID))
			outer_ids_before_new_namespace();
		break;
	case __NR_prctl:
		before_prctl(registers);
		break;
	case __NR_seccomp:
		/* libseccomp asks for strict mode with a flag, to see it refused. */
		if ((uint32_t)ARGUMENT(0) == SECCOMP_SET_MODE_STRICT
			    ? !(uint32_t)ARGUMENT(1) && !ARGUMENT(2)
			    : (uint32_t)ARGUMENT(0) == SECCOMP_SET_MODE_FILTER)
			before_seccomp((uint32_t)ARGUMENT(0) == SECCOMP_SET_MODE_STRICT, ARGUMENT(2));
		break;
	case __NR_setuid:
	case __NR_setreuid:
	case __NR_setresuid:
		before_user_change(registers);
		break;
	case __NR_madvise:
		before_madvise(registers);
		break;
	case __NR_mlockall:
		before_mlockall(registers);
		break;
	case MACHINE_SYS_arch_prctl:
		if ((int)ARGUMENT(0) == MACHINE_ENABLE_SHADOW_STACK)
			before_shadow_stack(registers);
		if ((int)ARGUMENT(0) == MACHINE_SET_THREAD_POINTER && load(&runtime.settings.tid_offset))
			thread_distrust_all();
		break;
	default:
		break;
	}
}

/* The C library has registered its first thread, and will register every other at the same offset. */
static void after_rseq(const uint64_t *registers)
{
	struct thread thread;
	if (load(&runtime.settings.rseq_offset) || ARGUMENT(2) ||
	    (uint32_t)ARGUMENT(3) != MACHINE_RSEQ_SIGNATURE)
		return;
	thread_identify(&thread);
	int64_t offset = (int64_t)(ARGUMENT(0) - thread.thread_pointer);
	if (thread.own_pid == WRITER_TID(thread.writer) &&
	    rseq_is_within(offset, runtime.settings.rseq_max_distance))
		store(&runtime.settings.rseq_offset, offset);
}

void system_call_ended(int64_t number, const uint64_t *registers)
{
	uint64_t result = registers[MACHINE_SYSTEM_CALL_RESULT];
	if (number == __NR_rseq) {
		if (!result)
			after_rseq(registers);
		return;
	}
	if (number == MACHINE_SYS_fork) {
		nests_after_fork(!result);
		return;
	}
	if (!result)
		outer_ids_after_clone();
	if (result) {
		thread_after_clone();
		nests_after_fork(false);
	} else if (number != __NR_clone3) { /* clone3() makes threads, or children that exec at once */
		if (number == __NR_clone && !(ARGUMENT(0) & CLONE_VM)) {
			readable_after_fork();
			users_after_fork();
			nests_after_fork(true);
		}
		sonde_let_attach();
	}
}
