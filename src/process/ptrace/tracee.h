/*
 * Stops threads with ptrace, for a moment. Sonde can be killed at any point, and each thread must then go on
 * as if nothing had happened. So stops are only peeked at (WNOWAIT), which leaves a pending signal with the
 * thread, and an interrupted system call is at once set to start again.
 */
#pragma once

#include "arch/thread.h"
#include "base/error.h"

struct tracee {
	pid_t tid;			   /* 0 for none */
	struct thread_registers registers; /* the program's own, as it will go on with them */
};

/* All ptrace work runs inside a session, which is a thread of its own that the caller waits for. When that
 * thread ends, the kernel detaches all its tracees, even one that never came to a stop. */
struct error *ptrace_session_run(struct error *(*run)(void *context), void *context);
/* Roughly the CPU time that all sessions have used, in nanoseconds. It shows whether they make progress. */
uint64_t ptrace_sessions_cpu_time(void);
/* Gives the session real-time priority, where Sonde may, so that it is not preempted while it keeps threads
 * stopped. The session must start no thread or process meanwhile. */
void ptrace_session_set_realtime(bool wanted);
/* A timer bounds each wait, and setting it costs more than most waits. This leaves it on for the rest of the
 * session, in which any call that blocks may then fail with EINTR. */
void ptrace_session_keep_ticking(void);
/* Gives the wait status of the watched child, if a session reaped it. */
bool ptrace_session_saw_exit(pid_t pid, int *status);
/* Names the one child of Sonde's whose wait status is to be kept. */
void ptrace_session_watch_exit(pid_t pid);

/* From now on the session repeats interrupted timed waits, since seccomp might punish restart_syscall(). */
void ptrace_session_avoid_restart_syscall(void);

/* Attaches to the thread without stopping it. If that is refused, the error gives the cause and the cure. */
struct error *tracee_seize(pid_t tid);
void tracee_interrupt(pid_t tid);
/* Waits for an interrupted thread to stop, and delivers any signal that comes first. ERROR_NOT_READY if it
 * sleeps uninterruptibly for `stop_timeout` nanoseconds, as a vfork parent does. */
struct error *tracee_await_stop(struct tracee *tracee, uint64_t stop_timeout);
/* Seizes, interrupts and waits. */
struct error *tracee_stop(pid_t tid, uint64_t stop_timeout, struct tracee *tracee);
void tracee_release(struct tracee *tracee);

enum stop_kind {
	STOP_PLAIN,
	STOP_SIGNAL,
	STOP_CALL_BEGINS,
	STOP_CALL_ENDS,
	STOP_EXEC,
};

struct stop {
	enum stop_kind kind;
	int signal;
	struct thread_registers registers;
};

/* Delivers `signal`, and runs the thread to its next stop or system call. An exec may change its tid. */
struct error *tracee_run_to_stop(struct tracee *tracee, int signal, uint64_t deadline, struct stop *stop);
/* From a STOP_SIGNAL: delivers it to the program's own registers, and stops the thread again. */
struct error *tracee_deliver(struct tracee *tracee, int signal);
/* The thread's rseq area, or 0 if it has none with the usual signature. Only Linux 5.13 and later tell. */
uint64_t tracee_rseq(const struct tracee *tracee, bool *kernel_tells);
