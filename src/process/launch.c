/*
 * Starts a command, and has its probes in place before any of its own code runs. The child waits until Sonde
 * has seized it, and is held at the end of its exec, where the loader is hooked. The loader then waits for
 * Sonde once the libraries are mapped. If a probe proves wrong at either point, the child is killed.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/guarded.h"
#include "base/quantity.h"
#include "process/following/follow.h"
#include "process/probing.h"
#include "process/procfs/exec_file.h"
#include "process/ptrace/sandbox.h"

static struct error *check_program(const char *name)
{
	scoped_free char *path = path_find_program(name);
	if (path && exec_file_gains_rights((struct exec_file){ getpid(), AT_FDCWD, path }))
		return error_new(ERROR_DENIED,
				 "%s has rights of its own (set-uid, set-gid or capabilities), which it "
				 "would lose if it were traced; use sudo",
				 path);
	/* Only an ELF file is checked here. The exec itself reports a bad script or a missing file. */
	char magic[4] = { 0 };
	scoped_close int descriptor = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	scoped(object_destroy_at) struct object *object = NULL;
	bool is_elf = descriptor >= 0 && read(descriptor, magic, sizeof(magic)) > 0 &&
		      !memcmp(magic, ELFMAG, SELFMAG);
	return is_elf ? object_open(path, &object) : NULL;
}

/* Sonde sends one byte when it has taken hold; the child answers with the errno of an exec that failed. */
static _Noreturn void run_child(const struct launch *launch, int line)
{
	char go;
	if (read(line, &go, 1) == 1) {
		guarded_restore_signal();
		launch->prepare(launch->context);
		execvp(launch->arguments[0], launch->arguments);
		int number = errno;
		send(line, &number, sizeof(number), MSG_NOSIGNAL);
	}
	_exit(EXIT_SONDE_FAILED);
}

struct start {
	struct probing *probing;
	pid_t pid;
	int line;
	bool may_go_unprobed;
};

/* Lets the child go on untraced. Returns once its exec has succeeded or failed. */
static struct error *start_unprobed(const struct start *start, const struct error *reason)
{
	if (reason)
		say("USDT probes are out of reach: %s", reason->message);
	start->probing->starting = 0;
	if (send(start->line, "", 1, MSG_NOSIGNAL) != 1)
		return error_system("cannot start the command");
	while (poll(&(struct pollfd){ start->line, POLLIN, 0 }, 1, -1) < 0 && errno == EINTR)
		continue;
	return NULL;
}

static struct error *start_child(void *context)
{
	const struct start *start = context;
	scoped(update_deinit) struct update update = { .probing = start->probing,
						       .is_strict = true,
						       .inherited_forbidden = sandbox_judge_own(),
						       .target = TARGET_INIT };
	struct tracee thread;
	scoped_error struct error *refusal = tracee_stop(start->pid, 10 * SECOND, &thread);
	if (refusal)
		return start->may_go_unprobed && refusal->kind == ERROR_DENIED
			       ? start_unprobed(start, refusal)
			       : take(refusal);
	if (send(start->line, "", 1, MSG_NOSIGNAL) != 1)
		return error_system("cannot start the command");
	struct error *error = follow_exec(&update, &thread, false);
	/* The command must not run without its probes. */
	if (error && error->kind != ERROR_GONE)
		kill(start->pid, SIGKILL);
	return error;
}

static bool has_ended(pid_t child)
{
	siginfo_t info = { 0 };
	return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) || info.si_pid;
}

static struct error *await_probes(struct probing *probing, pid_t child)
{
	while (probing->starting && !has_ended(child)) {
		poll(&(struct pollfd){ probing_descriptor(probing), POLLIN, 0 }, 1, 20);
		probing_serve(probing);
	}
	probing->starting = 0;
	return take(probing->start_error);
}

struct error *probing_launch(struct probing *probing, struct launch *launch)
{
	int ends[2];
	if (!launch->needs_no_probes)
		TRY(check_program(launch->arguments[0]));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system("cannot start the command");
	scoped_close int line = ends[0];
	/* Under Yama only an ancestor may attach, so Sonde stays one when a parent in between exits. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	launch->pid = fork();
	if (!launch->pid) {
		close(line);
		run_child(launch, ends[1]);
	}
	close(ends[1]);
	if (launch->pid < 0)
		return error_system("cannot start the command");
	launch->announce(launch->context, launch->pid);
	ptrace_session_watch_exit(launch->pid);
	probing->starting = launch->pid;
	/* The command waits without limit at its start, since debug information may have to be fetched. */
	probing_set_request_timeout(probing, UINT32_MAX);

	struct start start = { probing, launch->pid, line, launch->may_go_unprobed };
	struct error *error = launch->forked ? launch->forked(launch) : NULL;
	if (!error)
		error = launch->needs_no_probes ? start_unprobed(&start, NULL)
						: ptrace_session_run(start_child, &start);
	if (error && error->kind == ERROR_GONE)
		error_destroy(take(error));
	if (!error && recv(line, &launch->exec_error, sizeof(launch->exec_error), MSG_DONTWAIT) > 0) {
		errno = launch->exec_error;
		error = error_system("cannot run %s", launch->arguments[0]);
	}
	if (!error)
		error = await_probes(probing, launch->pid);
	probing_set_request_timeout(probing, REQUEST_TIMEOUT_MS);
	int status;
	if (error && !ptrace_session_saw_exit(launch->pid, &status)) {
		kill(launch->pid, SIGKILL);
		waitpid(launch->pid, NULL, 0);
	}
	return error;
}

bool probing_reap(pid_t child, int *status)
{
	bool has_status = ptrace_session_saw_exit(child, status);
	int reaped_status;
	for (pid_t reaped; (reaped = waitpid(-1, &reaped_status, WNOHANG)) > 0;) {
		if (reaped == child) {
			*status = reaped_status;
			has_status = true;
		}
	}
	return has_status;
}
