/*
 * Only a process's own threads can map memory in it, so Sonde stops one and points it at Sonde's code. The
 * thread must recover even if Sonde is killed meanwhile. So its registers are first parked on its stack, and
 * that code ends by loading them. Normally Sonde stops the thread just before that, and restores it itself.
 */
#include "process/ptrace/remote_call.h"

#include <linux/rseq.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/linux.h"
#include "base/quantity.h"
#include "process/procfs/open_file.h"
#include "process/ptrace/resume.h"

#define CALL_DEADLINE (30 * SECOND)
/* Room for the parked registers and the deepest remote call. */
#define STACK_NEEDED 2048
#define BYSTANDERS_TRIED 8
/* A job is given up after this many signals, since the thread does no work while they are passed on. */
#define SIGNALS_IN_A_ROW 32

/* A thread that was stopped in an rseq section must abort it. The kernel does that when the thread goes on,
 * but not if it has run other code first. */
static void abort_rseq_section(struct target *target)
{
	struct tracee *thread = &target->held;
	bool kernel_tells;
	uint64_t area = tracee_rseq(thread, &kernel_tells);
	int64_t offset = 0;
	if (!kernel_tells && target->runtime_base && TARGET_GET(target, settings.rseq_offset, &offset) &&
	    offset)
		area = thread_pointer(&thread->registers) + (uint64_t)offset;
	uint64_t address = 0;
	struct rseq_cs section;
	if (area && target_read(target, area + offsetof(struct rseq, rseq_cs), &address, sizeof(address)) &&
	    address && target_read(target, address, &section, sizeof(section)) &&
	    thread_pc(&thread->registers) - section.start_ip < section.post_commit_offset)
		thread_set_pc(&thread->registers, section.abort_ip);
}

static bool has_room_on_stack(struct target *target, const struct tracee *thread)
{
	return target_has_stack_room(target, thread, STACK_NEEDED);
}

static struct error *lacks_room(const struct target *target)
{
	return error_new(ERROR_NOT_READY, "no thread of process %d has room on its stack", target->pid);
}

/* Sets `*is_stuck` if the thread is seized but has not stopped. Only the session's end releases it then. */
static struct error *hold(struct target *target, pid_t tid, bool *is_stuck)
{
	struct tracee thread = { .tid = tid };
	TRY(tracee_seize(tid));
	ptrace_session_set_realtime(true);
	tracee_interrupt(tid);
	struct error *error = tracee_await_stop(&thread, target->stop_timeout);
	*is_stuck = error && error->kind != ERROR_GONE;
	if (error)
		return error;
	error = target_check_same_program(target);
	if (!error)
		resume_prepare(target, &thread);
	if (!error && !has_room_on_stack(target, &thread))
		error = lacks_room(target);
	if (error)
		tracee_release(&thread);
	else
		target->held = thread;
	return error;
}

/* Only the seccomp filters of `target->tid` were checked, and another thread may have its own. */
bool remote_has_common_sandbox(const struct target *target, pid_t tid)
{
	static const char *const fields[] = { "Seccomp", "Seccomp_filters" };
	for (size_t i = 0; tid != target->tid && i < COUNT_OF(fields); i++) {
		long value = procfs_status_number(tid, fields[i], 0);
		if (!value)
			return true;
		if (value != procfs_status_number(target->tid, fields[i], 0) ||
		    value != procfs_status_number(getpid(), fields[i], 0))
			return false;
	}
	return true;
}

/* A thread that has never slept may be too young to have set itself up. */
static bool is_bystander(const struct target *target, pid_t tid)
{
	scoped_free char *children = procfs_text(tid, "children");
	return !*children && procfs_status_number(tid, "voluntary_ctxt_switches", 0) > 0 &&
	       remote_has_common_sandbox(target, tid);
}

/*
 * Picks the thread that is least disturbing to hold. Signals are aimed at the first thread, and at a child's
 * parent. While such a thread is traced, even a signal that the process ignores is sent, and cuts short
 * another thread's call. So a thread that is neither serves best, and of those a sleeping one.
 */
static pid_t find_bystander(const struct target *target, const pid_list *threads)
{
	pid_t awake = 0;
	for (size_t i = 1; i < MIN(threads->count, BYSTANDERS_TRIED + 1); i++) {
		pid_t tid = threads->items[i];
		struct procfs_stat stat;
		if (!procfs_stat(tid, &stat) || stat.is_kernel_worker || procfs_is_dead(&stat) ||
		    (awake && stat.state != 'S') || !is_bystander(target, tid))
			continue;
		if (stat.state == 'S')
			return tid;
		awake = tid;
	}
	return awake ? awake : target->tid;
}

struct error *remote_begin(struct target *target)
{
	if (target->held.tid)
		return NULL;
	scoped_vec pid_list threads = { 0 };
	bool is_stuck = false;
	procfs_threads(target->pid, &threads);
	pid_t first = find_bystander(target, &threads);
	struct error *error = hold(target, first, &is_stuck);
	vec_for_each(tid, &threads) {
		if (!error || is_stuck || error->kind == ERROR_DENIED)
			break;
		if (*tid == first || !remote_has_common_sandbox(target, *tid))
			continue;
		error_destroy(error);
		error = hold(target, *tid, &is_stuck);
	}
	if (error)
		ptrace_session_set_realtime(false);
	return error;
}

void remote_end(struct target *target)
{
	if (target->keeps_held)
		return;
	tracee_release(&target->held);
	ptrace_session_set_realtime(false);
}

struct solitary_work {
	struct error *(*work)(struct target *target, void *context);
	void *context;
};

static struct tracee *choose_from(struct all_stop *stopped)
{
	for (int any = 0; any <= 1; any++) {
		vec_for_each(thread, &stopped->threads) {
			if (thread->tid && (any || thread->tid == stopped->target->tid) &&
			    thread_pc(&thread->registers) && has_room_on_stack(stopped->target, thread) &&
			    remote_has_common_sandbox(stopped->target, thread->tid))
				return thread;
		}
	}
	return NULL;
}

static struct error *run_on_one_thread(struct all_stop *stopped, void *context)
{
	const struct solitary_work *solitary = context;
	struct target *target = stopped->target;
	struct tracee *thread = choose_from(stopped);
	if (!thread)
		return lacks_room(target);
	target->held = *thread;
	struct error *error = solitary->work(target, solitary->context);
	*thread = target->held;
	target->held.tid = 0;
	return error;
}

struct error *remote_run_in(struct all_stop *stopped,
			    struct error *(*work)(struct target *target, void *context), void *context)
{
	return run_on_one_thread(stopped, &(struct solitary_work){ work, context });
}

struct error *remote_run_alone(struct target *target,
			       struct error *(*work)(struct target *target, void *context), void *context)
{
	return all_stop_run(target, run_on_one_thread, &(struct solitary_work){ work, context });
}

static void pass_descriptor(const struct target *target, int socket_number, int descriptor)
{
	scoped_close int socket = open_file_copy(target->pid, target->held.tid, socket_number);
	if (socket < 0)
		return;
	union {
		struct cmsghdr header;
		uint8_t bytes[CMSG_SPACE(sizeof(int))];
	} rights = { .bytes = { 0 } };
	rights.header.cmsg_len = CMSG_LEN(sizeof(int));
	rights.header.cmsg_level = SOL_SOCKET;
	rights.header.cmsg_type = SCM_RIGHTS;
	memcpy(rights.bytes + CMSG_LEN(0), &descriptor, sizeof(descriptor));
	sendmsg(socket, &(struct msghdr){ .msg_control = &rights, .msg_controllen = sizeof(rights) },
		MSG_DONTWAIT | MSG_NOSIGNAL);
}

struct job {
	uint64_t start;
	uint64_t end; /* of its last system call; 0 if it makes just one */
	int64_t number;
	const uint64_t *arguments;
	int descriptor;
};

static struct error *redirect(const struct target *target, const struct tracee *thread, const struct job *job)
{
	struct parked_registers parked;
	struct thread_registers redirected;
	thread_park(&thread->registers, job->start, job->number, job->arguments, &parked, &redirected);
	TRY(target_write(target, parked.address, parked.words, parked.size));
	return thread_registers_set(thread->tid, &redirected)
		       ? NULL
		       : error_system("cannot borrow thread %d", thread->tid);
}

struct error *remote_send(const struct target *target, const struct tracee *thread, uint64_t pc)
{
	return redirect(target, thread, &(struct job){ pc, .arguments = (const uint64_t[6]){ 0 } });
}

/* With `*signal` set on return, a signal came before the job had begun. */
static struct error *run_job(struct target *target, const struct job *job, struct stop *stop, int *signal)
{
	struct tracee *thread = &target->held;
	abort_rseq_section(target);
	TRY(redirect(target, thread, job));

	bool has_begun = false;
	for (*signal = 0;; *signal = stop->signal) {
		TRY(tracee_run_to_stop(thread, *signal, monotonic_now() + CALL_DEADLINE, stop));
		*signal = has_begun ? 0 : stop->signal;
		if (*signal ||
		    (stop->kind == STOP_CALL_ENDS && (!job->end || thread_pc(&stop->registers) == job->end)))
			return NULL;
		has_begun |= stop->kind == STOP_CALL_BEGINS;
		if (stop->kind == STOP_CALL_BEGINS && thread_system_call(&stop->registers) == SYS_recvmsg)
			pass_descriptor(target, (int)thread_argument(&stop->registers, 3), job->descriptor);
	}
}

static struct error *run_job_between_signals(struct target *target, const struct job *job, struct stop *stop)
{
	TRY(remote_begin(target));
	struct tracee *thread = &target->held;
	for (int signals = 0; signals < SIGNALS_IN_A_ROW; signals++) {
		int signal;
		struct error *error = run_job(target, job, stop, &signal);
		if (!error && signal)
			error = tracee_deliver(thread, signal);
		if (error) {
			/* If the thread lives, it restores itself once the session ends. */
			thread->tid = 0;
			return error;
		}
		if (!signal)
			return thread_registers_set(thread->tid, &thread->registers)
				       ? NULL
				       : error_system("cannot restore thread %d", thread->tid);
		if (!has_room_on_stack(target, thread))
			return lacks_room(target);
	}
	return error_new(ERROR_NOT_READY,
			 "process %d gets signals without pause; try again when it is calmer", target->pid);
}

struct error *remote_system_call(struct target *target, int64_t number, const uint64_t arguments[6],
				 int64_t *result)
{
	struct job job = { target->bootstrap_code, 0, number, arguments, -1 };
	if (!job.start)
		return error_new(ERROR_UNSUPPORTED, "process %d has none of this Sonde's code", target->pid);
	struct stop stop;
	TRY(run_job_between_signals(target, &job, &stop));
	*result = thread_result(&stop.registers);
	return NULL;
}

struct error *remote_call(struct target *target, enum remote_function function, const uint64_t arguments[3],
			  int descriptor, int64_t *result)
{
	const uint64_t all[6] = { function, arguments[0], arguments[1], arguments[2] };
	struct job job = { TARGET_RUNTIME(target, remote_call), TARGET_RUNTIME(target, remote_call_end), 0,
			   all, descriptor };
	struct stop stop;
	TRY(run_job_between_signals(target, &job, &stop));
	*result = thread_remote_call_result(&stop.registers);
	return NULL;
}
