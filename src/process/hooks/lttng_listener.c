#include "process/hooks/lttng_listener.h"

#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/glob.h"
#include "base/text.h"
#include "process/ptrace/remote_call.h"
#include "process/ptrace/resume.h"

/* The library names its threads after the program. */
#define LISTENER_NAME "*-ust"
/* How much of the C library's record of a thread is searched for the function that it was started with. */
#define THREAD_RECORD_WORDS 256
#define STACK_NEEDED 65536

/* It blocks every signal that it can, so it is never in a handler of the program's. */
static bool looks_like_listener(pid_t pid, pid_t tid)
{
	struct procfs_stat stat;
	if (tid == pid || !procfs_stat(tid, &stat) || procfs_is_dead(&stat) ||
	    !glob_matches_text(LISTENER_NAME, stat.name))
		return false;
	scoped_free char *blocked = procfs_status(tid, "SigBlk");
	uint64_t wanted = (1ULL << (SIGINT - 1)) | (1ULL << (SIGUSR1 - 1)) | (1ULL << (SIGPROF - 1)) |
			  (1ULL << (SIGALRM - 1)) | (1ULL << (SIGCHLD - 1));
	return blocked && (strtoull(blocked, NULL, 16) & wanted) == wanted;
}

static bool is_in_file(const struct mapping *mapping, const char *name_start)
{
	return mapping && starts_with(path_base_name(mapping->path), name_start);
}

/* Any thread can have that name. Only the library's own were started in its code. */
static bool was_started_by_library(struct target *target, const struct tracee *thread)
{
	uint64_t words[THREAD_RECORD_WORDS];
	uint64_t record = thread_pointer(&thread->registers);
	const struct mapping *stack = target_find_mapping(target, record);
	size_t size = stack ? MIN(sizeof(words), stack->end - record) : 0;
	if (!target_read(target, record, words, size))
		return false;
	for (size_t i = 0; i < size / sizeof(*words); i++) {
		const struct mapping *mapping = maps_find(&target->maps, words[i]);
		if (is_in_file(mapping, "liblttng-ust.so.") && mapping->is_executable)
			return true;
	}
	return false;
}

/*
 * It waits for a daemon to appear, on a word in a shared file, or for a message from one. A message may also
 * be a later part of a command, and the runtime finds that out.
 */
static bool is_waiting(struct target *target, const struct thread_registers *registers)
{
	if (thread_result(registers) > RESTART_IF_ASKED || thread_result(registers) < RESTART_WHERE_IT_WAS)
		return false;
	if (thread_system_call(registers) == SYS_recvmsg)
		return true;
	return thread_system_call(registers) == SYS_futex &&
	       (uint32_t)thread_argument(registers, 1) == FUTEX_WAIT &&
	       is_in_file(target_find_mapping(target, thread_argument(registers, 0)), "lttng-ust-wait");
}

static enum listener_outcome try_thread(struct target *target, pid_t tid, uint64_t pc)
{
	/* Sonde cannot list the system calls that the library and malloc() will make. */
	uint64_t forbidden = 0;
	if (!TARGET_GET(target, settings.forbidden, &forbidden) || forbidden ||
	    !remote_has_common_sandbox(target, tid))
		return LISTENER_SANDBOXED;
	struct tracee thread;
	if (error_drop(tracee_stop(tid, target->stop_timeout, &thread)))
		return LISTENER_BUSY;
	enum listener_outcome outcome =
		was_started_by_library(target, &thread) ? LISTENER_BUSY : LISTENER_MISSING;
	if (outcome == LISTENER_BUSY && is_waiting(target, &thread.registers) &&
	    target_has_stack_room(target, &thread, STACK_NEEDED) &&
	    !error_drop(target_check_same_program(target)) && !error_drop(remote_send(target, &thread, pc)))
		outcome = LISTENER_SENT;
	else
		resume_prepare(target, &thread);
	tracee_release(&thread);
	return outcome;
}

enum listener_outcome lttng_listener_send(struct target *target, uint64_t pc)
{
	enum listener_outcome best = LISTENER_MISSING;
	scoped_vec pid_list threads = { 0 };
	procfs_threads(target->pid, &threads);
	vec_for_each(tid, &threads) {
		if (best == LISTENER_SENT || !looks_like_listener(target->pid, *tid))
			continue;
		enum listener_outcome outcome = try_thread(target, *tid, pc);
		best = MIN(best, outcome);
	}
	return best;
}

const char *lttng_listener_explain(enum listener_outcome outcome)
{
	static const char *const reasons[] = {
		[LISTENER_SENT] = "the library's thread has not done so in time, and they may come late",
		[LISTENER_BUSY] = "the library's thread is never idle",
		[LISTENER_SANDBOXED] = "its seccomp filter may forbid what the library does for that",
		[LISTENER_MISSING] =
			"it has no thread of that library, as after a fork without liblttng-ust-fork.so",
	};
	return reasons[outcome];
}
