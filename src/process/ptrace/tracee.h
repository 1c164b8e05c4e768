/*
 * Threads held with ptrace, for a moment. Whenever Sonde dies, each of them goes on as if nothing had
 * happened: stops are only ever peeked at, so no signal is lost, and interrupted calls are set to start
 * again.
 */
#pragma once

#include "arch/thread.h"
#include "base/error.h"

struct tracee {
	pid_t tid;			   /* 0 for none */
	struct thread_registers registers; /* the program's own, as it will go on with them */
};

/*
 * All ptrace work runs inside an episode, on a thread of its own. When that thread ends, the kernel lets go
 * of whatever it still holds, even a thread that never came to a stop.
 */
struct error *ptrace_session_run(struct error *(*run)(void *context), void *context);
/* About how many nanoseconds of CPU time all episodes have had. It stands still while they hang. */
uint64_t ptrace_sessions_cpu_time(void);
/*
 * Where Sonde has the right, gives the episode real-time priority, so that it is not kept waiting while it
 * keeps others waiting. It must start no thread or process meanwhile.
 */
void ptrace_session_set_realtime(bool wanted);
/*
 * A timer bounds each wait, and setting it costs more than most waits. This leaves it on for the rest of the
 * episode, in which any call that blocks may then fail with EINTR.
 */
void ptrace_session_keep_ticking(void);
/* The wait status of a child of Sonde's that ended while an episode held it. */
bool ptrace_session_saw_exit(pid_t pid, int *status);
/* Only that child's is kept. */
void ptrace_session_watch_exit(pid_t pid);

/* For the rest of the episode, a timed wait is made anew, as seccomp might punish restart_syscall(). */
void ptrace_session_avoid_restart_syscall(void);

/* Takes hold without stopping it. A refusal comes with its cause and cure. */
struct error *tracee_seize(pid_t tid);
void tracee_interrupt(pid_t tid);
/*
 * Waits for an interrupted thread to stop, and delivers any signal that comes first. ERROR_NOT_READY if it
 * sleeps uninterruptibly for `patience` nanoseconds, as a vfork parent does.
 */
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

/* Runs the thread, delivering `signal`, to its next stop, system calls included. An exec may change its tid.
 */
struct error *tracee_run_to_stop(struct tracee *tracee, int signal, uint64_t deadline, struct stop *stop);
/* From a STOP_SIGNAL: delivers it to the program's own registers, and stops the thread again. */
struct error *tracee_deliver(struct tracee *tracee, int signal);
/* The thread's rseq area, where the kernel tells (Linux 5.13) and it has one with the usual signature; else
 * 0. */
uint64_t tracee_rseq(const struct tracee *tracee, bool *kernel_tells);
