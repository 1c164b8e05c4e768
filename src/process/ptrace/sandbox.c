#include "process/ptrace/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "process/ptrace/resume.h"
#include "runtime/machine.h"

#define TRIAL(name, ...) [SYSTEM_##name] = { __VA_ARGS__ },

/* Flags like the real ones, which a filter may look at, with addresses and sizes that make each call fail. */
static const uint64_t trial_arguments[SYSTEM_CALL_COUNT][6] = {
	[SYSTEM_mmap] = { 0, 0, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, UINT64_MAX },
	[SYSTEM_madvise] = { 0, 0, MADV_WIPEONFORK },
	[SYSTEM_rt_sigprocmask] = { SIG_SETMASK, 0, 0, 8 },
	[SYSTEM_socketpair] = { AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC },
	[SYSTEM_recvmsg] = { UINT64_MAX, 0, MSG_DONTWAIT | MSG_CMSG_CLOEXEC },
	[SYSTEM_openat] = { (uint64_t)AT_FDCWD, 0, O_RDWR | O_CLOEXEC },
	[SYSTEM_close] = { UINT64_MAX },
	[SYSTEM_futex] = { 0, FUTEX_WAIT },
	[SYSTEM_ppoll] = { 0, UINT32_MAX },
	[SYSTEM_sendto] = { UINT64_MAX, 0, 0, MSG_NOSIGNAL },
	[SYSTEM_sendmsg] = { UINT64_MAX, 0, MSG_NOSIGNAL },
	[SYSTEM_prctl] = { PR_GET_NAME },
	[SYSTEM_setuid] = { UINT32_MAX },
	[SYSTEM_setreuid] = { UINT32_MAX, UINT32_MAX },
	[SYSTEM_setresuid] = { UINT32_MAX, UINT32_MAX, UINT32_MAX },
	MACHINE_ASK_THREAD_POINTER(TRIAL, 0)
};

/* Makes the calls from `first` on in a child. Returns the one that killed it, or SYSTEM_CALL_COUNT. */
static unsigned try_calls(unsigned first, volatile unsigned *progress)
{
	*progress = first;
	pid_t child = fork();
	if (!child) {
		prctl(PR_SET_DUMPABLE, 0);
		for (; *progress < SYSTEM_CALL_COUNT; ++*progress)
			machine_system_call(system_call_number(*progress), trial_arguments[*progress]);
		_exit(0);
	}
	while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR)
		continue;
	return *progress;
}

uint64_t sandbox_judge_own(void)
{
	static bool is_known;
	static uint64_t forbidden;
	if (is_known || procfs_status_number(getpid(), "Seccomp", 0) <= 0)
		return forbidden;
	unsigned *progress =
		mmap(NULL, machine_page_size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (progress == MAP_FAILED)
		return SYSTEM_ALL;
	for (unsigned call = 0; (call = try_calls(call, progress)) < SYSTEM_CALL_COUNT; call++)
		forbidden |= (uint64_t)1 << call;
	munmap(progress, machine_page_size());
	is_known = true;
	return forbidden;
}

struct filter {
	struct sock_filter instructions[BPF_MAXINSNS];
	long count;
};

static bool fetch_instruction(const void *opaque, uint32_t index, struct sock_filter *instruction)
{
	const struct filter *filter = opaque;
	if (index < filter->count)
		*instruction = filter->instructions[index];
	return index < filter->count;
}

/* The kernel shows a filter to root only. */
static bool read_filters(pid_t tid, uint64_t *forbidden)
{
	scoped_free struct filter *filter = xalloc(1, sizeof(*filter));
	for (unsigned long index = 0;; index++) {
		filter->count = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, filter->instructions);
		if (filter->count < 0)
			return index && errno == ENOENT;
		*forbidden |= system_calls_punished(fetch_instruction, filter);
	}
}

static bool has_own_filters(pid_t tid)
{
	long count = procfs_status_number(tid, "Seccomp_filters", 0);
	return count > 0 && count == procfs_status_number(getpid(), "Seccomp_filters", 0) &&
	       procfs_namespace(tid, "mnt") == procfs_namespace(getpid(), "mnt");
}

/* Threads can have filters of their own, and any of them may come to run the runtime. */
static struct error *judge_thread(struct target *target, pid_t tid, bool is_forced, uint64_t *forbidden)
{
	long mode = procfs_status_number(tid, "Seccomp", 0);
	if (mode <= 0)
		return NULL;
	if (mode == SECCOMP_MODE_STRICT)
		return error_new(
			ERROR_UNSUPPORTED,
			"process %d is in strict seccomp mode, where even reading the clock would kill it",
			target->pid);
	bool is_own = has_own_filters(tid);
	/* The stop that reads a filter must not itself cause a call that the filter punishes. */
	if (!is_own || (sandbox_judge_own() & SYSTEM_BIT(restart_syscall)))
		ptrace_session_avoid_restart_syscall();
	if (is_forced) {
		*forbidden |= SYSTEM_BIT(restart_syscall); /* which costs nothing to do without */
		return NULL;
	}
	if (is_own) {
		*forbidden |= sandbox_judge_own();
		return NULL;
	}
	struct tracee other = { 0 };
	if (!geteuid() && tid != target->held.tid) {
		TRY(tracee_stop(tid, target->stop_timeout, &other));
		resume_prepare(target, &other);
	}
	bool is_read = !geteuid() && read_filters(tid, forbidden);
	tracee_release(&other);
	if (is_read)
		return NULL;
	return error_new(ERROR_DENIED,
			 "process %d has a seccomp filter, which might kill it for Sonde's system calls; %s, "
			 "or use --force if you know that it allows them",
			 target->pid,
			 geteuid() ? "use sudo, so that Sonde can read the filter"
				   : "to read the filter Sonde needs CAP_SYS_ADMIN and no filter of its own: "
				     "run it outside the container");
}

struct error *sandbox_judge(struct target *target, bool is_forced, uint64_t *forbidden)
{
	scoped_vec pid_list threads = { 0 };
	procfs_threads(target->pid, &threads);
	*forbidden = 0;
	vec_for_each(tid, &threads) {
		struct error *error = judge_thread(target, *tid, is_forced, forbidden);
		if (error && error->kind != ERROR_GONE)
			return error;
		error_destroy(error);
	}
	return NULL;
}

char *sandbox_names(uint64_t calls)
{
#define X(name) #name,
	static const char *const names[] = { SYSTEM_CALLS(X) };
#undef X
	struct buffer list = { 0 };
	for (unsigned call = 0; call < SYSTEM_CALL_COUNT; call++) {
		if (calls >> call & 1)
			buffer_format(&list, "%s%s", list.size ? ", " : "", names[call]);
	}
	return buffer_take_text(&list);
}

struct error *sandbox_check_essentials(pid_t pid, uint64_t forbidden)
{
	uint64_t essential =
		SYSTEM_BIT(mmap) | SYSTEM_BIT(madvise) | SYSTEM_BIT(rt_sigprocmask) | SYSTEM_BIT(close);
	if (forbidden & (SYSTEM_BIT(socketpair) | SYSTEM_BIT(recvmsg)))
		essential |= SYSTEM_BIT(openat);
	if (!(forbidden & essential))
		return NULL;
	scoped_free char *names = sandbox_names(forbidden & essential);
	return error_new(ERROR_DENIED,
			 "the seccomp filter of process %d might kill it for %s, which Sonde needs; allow "
			 "that in the filter, "
			 "start the program with 'sonde record', or use --force",
			 pid, names);
}
