#include "process/ptrace/tracee.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "base/linux.h"
#include "base/quantity.h"
#include "base/stray_signal.h"
#include "process/procfs/permission.h"
#include "process/procfs/procfs.h"
#include "runtime/machine.h"

#define TICK_SIGNAL SIGRTMAX
#define TICK MILLISECOND
#define EXIT_NAP (MILLISECOND / 50)
#define STOP_DEADLINE (20 * SECOND)
#define SYSTEM_CALL_TRAP (SIGTRAP | 0x80)

/* This needs no lock: sessions run one at a time, while their caller waits. */
static struct {
	pid_t pid;
	bool has_ended;
	int status;
} watched;

void ptrace_session_watch_exit(pid_t pid)
{
	watched.pid = pid;
	watched.has_ended = false;
}

bool ptrace_session_saw_exit(pid_t pid, int *status)
{
	*status = watched.status;
	return watched.has_ended && watched.pid == pid;
}

struct ptrace_session {
	struct error *(*run)(void *context);
	void *context;
	bool avoids_restart_call; /* inherited from the enclosing session */
	pid_t tid;
};

static __thread timer_t ticker;
static __thread volatile sig_atomic_t is_seizing;
static __thread bool always_ticks;
static __thread bool is_realtime;
static __thread bool avoids_restart_call;

void ptrace_session_avoid_restart_syscall(void)
{
	avoids_restart_call = true;
}

static void set_ticking(bool ticks)
{
	const struct timespec period = { 0, ticks ? TICK : 0 };
	if (!always_ticks)
		timer_settime(ticker, 0, &(struct itimerspec){ period, period }, NULL);
}

void ptrace_session_keep_ticking(void)
{
	set_ticking(true);
	always_ticks = true;
}

static void reap(pid_t tid)
{
	int status;
	if (waitpid(tid, &status, __WALL | __WNOTHREAD | WNOHANG) == watched.pid && watched.pid) {
		watched.has_ended = true;
		watched.status = status;
	}
}

/*
 * PTRACE_SEIZE waits for an exec to end, and an exec waits until the threads that it has killed are reaped,
 * which is the tracer's job. No signal makes the seize return, so this handler reaps them to end the
 * deadlock.
 */
static void on_tick(int number, siginfo_t *origin, void *context)
{
	int saved = errno;
	(void)number, (void)context;
	stray_signal_keep(origin);
	for (siginfo_t info = { 0 }; is_seizing; info.si_pid = 0) {
		waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD);
		if (!info.si_pid || info.si_code == CLD_TRAPPED)
			break;
		reap(info.si_pid);
	}
	errno = saved;
}

static uint64_t cpu_time_of_ended;
static clockid_t latest_clock; /* of the thread of the session that is running, or 0 */

static uint64_t cpu_time_on(clockid_t clock)
{
	struct timespec used;
	return !clock || clock_gettime(clock, &used)
		       ? 0
		       : (uint64_t)used.tv_sec * SECOND + (uint64_t)used.tv_nsec;
}

uint64_t ptrace_sessions_cpu_time(void)
{
	uint64_t ended = __atomic_load_n(&cpu_time_of_ended, __ATOMIC_SEQ_CST);
	return ended + cpu_time_on(__atomic_load_n(&latest_clock, __ATOMIC_SEQ_CST));
}

static struct error *run_measured(const struct ptrace_session *session)
{
	clockid_t clock = 0;
	pthread_getcpuclockid(pthread_self(), &clock);
	clockid_t outer = __atomic_exchange_n(&latest_clock, clock, __ATOMIC_SEQ_CST);
	struct error *error = session->run(session->context);
	__atomic_store_n(&latest_clock, outer, __ATOMIC_SEQ_CST);
	__atomic_fetch_add(&cpu_time_of_ended, cpu_time_on(clock), __ATOMIC_SEQ_CST);
	return error;
}

static void *session_main(void *argument)
{
	struct ptrace_session *session = argument;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL };
	sigset_t tick;
	event._sigev_un._tid = session->tid = gettid();
	avoids_restart_call = session->avoids_restart_call;
	sigemptyset(&tick);
	sigaddset(&tick, TICK_SIGNAL);
	sigaction(TICK_SIGNAL, &(struct sigaction){ .sa_sigaction = on_tick, .sa_flags = SA_SIGINFO }, NULL);
	pthread_sigmask(SIG_UNBLOCK, &tick, NULL);
	if (timer_create(CLOCK_MONOTONIC, &event, &ticker))
		return error_system("cannot create a timer");
	struct error *error = run_measured(session);
	timer_delete(ticker);
	return error;
}

struct error *ptrace_session_run(struct error *(*run)(void *context), void *context)
{
	struct ptrace_session session = { run, context, avoids_restart_call, 0 };
	pthread_t thread;
	void *error;
	errno = pthread_create(&thread, NULL, session_main, &session);
	if (errno)
		return error_system("cannot start a thread");
	pthread_join(thread, &error);
	/* pthread_join() can return a little before the kernel has detached the thread's tracees. */
	while (!tgkill(getpid(), session.tid, 0))
		sleep_for(EXIT_NAP);
	return error;
}

void ptrace_session_set_realtime(bool wanted)
{
	if (wanted == is_realtime || (wanted && sched_getscheduler(0) != SCHED_OTHER))
		return;
	if (!sched_setscheduler(0, wanted ? SCHED_FIFO : SCHED_OTHER, &(struct sched_param){ wanted }))
		is_realtime = wanted;
}

/* Waits up to one tick for a stop or exit, and leaves it uncollected. With `tid` 0, for any tracee. */
static int peek(pid_t tid, siginfo_t *info)
{
	const int options = WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD;
	idtype_t type = tid ? P_PID : P_ALL;
	info->si_pid = 0;
	int result = waitid(type, (id_t)tid, info, options | WNOHANG);
	if (result || info->si_pid)
		return result ? errno : 0;
	set_ticking(true);
	result = waitid(type, (id_t)tid, info, options) ? errno : 0;
	set_ticking(false);
	return result;
}

/* The kernel lets these fail with EINTR after a stop, though it is right to start each of them again. */
static bool fails_on_a_stop(int64_t number)
{
	/* clang-format off */
	static const int numbers[] = {
		MACHINE_SYS_epoll_wait, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_rt_sigtimedwait, SYS_semop,
		SYS_semtimedop, SYS_io_getevents, SYS_io_uring_enter, SYS_read, SYS_readv, SYS_write,
		SYS_writev, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg, SYS_sendto, SYS_sendmsg, SYS_sendmmsg,
		SYS_accept, SYS_accept4, SYS_connect, SYS_sendfile, SYS_splice, SYS_preadv2, SYS_pwritev2,
		SYS_fallocate,
	};
	/* clang-format on */
	for (size_t i = 0; i < COUNT_OF(numbers); i++) {
		if (numbers[i] == number)
			return true;
	}
	return false;
}

/* If a real signal's handler runs first, the kernel turns the result back into EINTR. */
static void restart_interrupted_call(pid_t tid, struct thread_registers *registers)
{
	int64_t call = thread_system_call(registers);
	bool would_be_punished =
		avoids_restart_call && call >= 0 && thread_result(registers) == RESTART_WHERE_IT_WAS;
	bool drains_terminal = call == SYS_ioctl && (uint32_t)thread_argument(registers, 1) == TCSBRK &&
			       thread_argument(registers, 2);
	if (!would_be_punished &&
	    (thread_result(registers) != -EINTR || !(fails_on_a_stop(call) || drains_terminal)))
		return;
	thread_set_result(registers, RESTART_UNLESS_HANDLED);
	thread_registers_set(tid, registers);
}

static struct error *describe_stop(pid_t tid, int code, struct stop *stop)
{
	int event = code >> 8;
	stop->signal = 0;
	/* A thread whose id an exec has changed takes no request until this stop has been collected. */
	if (event == PTRACE_EVENT_EXEC)
		waitid(P_PID, (id_t)tid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL | __WNOTHREAD);
	if (!thread_registers_get(tid, &stop->registers)) {
		if (errno == ENOEXEC)
			return error_new(ERROR_UNSUPPORTED,
					 "it is a 32-bit program, and Sonde traces 64-bit programs only");
		return procfs_gone(tid);
	}
	if (code == SYSTEM_CALL_TRAP) {
		struct __ptrace_syscall_info call = { 0 };
		ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call);
		stop->kind = call.op == PTRACE_SYSCALL_INFO_ENTRY ? STOP_CALL_BEGINS : STOP_CALL_ENDS;
	} else {
		stop->kind = event == PTRACE_EVENT_EXEC ? STOP_EXEC : event ? STOP_PLAIN : STOP_SIGNAL;
		stop->signal = event ? 0 : code;
	}
	if (stop->kind != STOP_CALL_BEGINS)
		restart_interrupted_call(tid, &stop->registers);
	return NULL;
}

static struct error *await(pid_t *tid, bool any, uint64_t stop_timeout, uint64_t deadline, struct stop *stop)
{
	for (uint64_t awake_at = monotonic_now();;) {
		siginfo_t info;
		int failure = peek(any ? 0 : *tid, &info);
		if (!failure) {
			*tid = info.si_pid;
			if (info.si_code == CLD_TRAPPED)
				return describe_stop(*tid, info.si_status, stop);
			reap(*tid);
			return procfs_gone(*tid);
		}
		struct procfs_stat stat = { 0 };
		bool exists = procfs_stat(*tid, &stat);
		/* A first thread that ends before the others is never reported. */
		if (failure != EINTR || (!any && (!exists || procfs_is_dead(&stat))))
			return procfs_gone(*tid);
		uint64_t now = monotonic_now();
		if (stat.state != 'D')
			awake_at = now;
		if (now > deadline || now - awake_at > stop_timeout)
			return error_new(ERROR_NOT_READY,
					 "thread %d is busy in the kernel and cannot be stopped; try again",
					 *tid);
	}
}

struct error *tracee_seize(pid_t tid)
{
	is_seizing = true;
	set_ticking(true);
	int failure = ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC) ? errno : 0;
	set_ticking(false);
	is_seizing = false;
	errno = failure;
	if (!failure)
		return NULL;
	return errno == ESRCH ? procfs_gone(tid)
			      : permission_explain(tid, error_system("cannot attach to %d", tid));
}

void tracee_interrupt(pid_t tid)
{
	ptrace(PTRACE_INTERRUPT, tid, 0, 0);
}

struct error *tracee_await_stop(struct tracee *tracee, uint64_t stop_timeout)
{
	for (uint64_t deadline = monotonic_now() + STOP_DEADLINE;;) {
		struct stop stop;
		TRY(await(&tracee->tid, false, stop_timeout, deadline, &stop));
		if (stop.kind == STOP_PLAIN) {
			tracee->registers = stop.registers;
			return NULL;
		}
		/* Any stop cancels the pending PTRACE_INTERRUPT, so it is sent again. */
		tracee_interrupt(tracee->tid);
		ptrace(PTRACE_CONT, tracee->tid, 0, stop.signal);
	}
}

struct error *tracee_stop(pid_t tid, uint64_t stop_timeout, struct tracee *tracee)
{
	struct tracee stopped = { .tid = tid };
	TRY(tracee_seize(tid));
	tracee_interrupt(tid);
	TRY(tracee_await_stop(&stopped, stop_timeout));
	*tracee = stopped;
	return NULL;
}

void tracee_release(struct tracee *tracee)
{
	if (tracee->tid)
		ptrace(PTRACE_DETACH, tracee->tid, 0, 0);
	tracee->tid = 0;
}

struct error *tracee_run_to_stop(struct tracee *tracee, int signal, uint64_t deadline, struct stop *stop)
{
	struct thread_registers registers;
	int64_t call = thread_registers_get(tracee->tid, &registers) ? thread_system_call(&registers) : -1;
	if (ptrace(PTRACE_SYSCALL, tracee->tid, 0, signal))
		return procfs_gone(tracee->tid);
	return await(&tracee->tid, call == SYS_execve || call == SYS_execveat, UINT64_MAX, deadline, stop);
}

struct error *tracee_deliver(struct tracee *tracee, int signal)
{
	if (!thread_registers_set(tracee->tid, &tracee->registers))
		return procfs_gone(tracee->tid);
	tracee_interrupt(tracee->tid);
	ptrace(PTRACE_CONT, tracee->tid, 0, signal);
	return tracee_await_stop(tracee, UINT64_MAX);
}

uint64_t tracee_rseq(const struct tracee *tracee, bool *kernel_tells)
{
	struct rseq_configuration rseq = { 0 };
	*kernel_tells = ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tracee->tid, sizeof(rseq), &rseq) > 0;
	return rseq.signature == MACHINE_RSEQ_SIGNATURE ? rseq.area : 0;
}
