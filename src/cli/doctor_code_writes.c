/*
 * Learns how the kernel lets Sonde write to code, by trying it on a child. No file shows the setting, and a
 * security policy can refuse what the setting allows. The trial runs in a process of its own, since a seccomp
 * filter may kill it for using ptrace.
 */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/quantity.h"
#include "cli/doctor.h"
#include "process/ptrace/text_write.h"

/* The exit status of the trial. */
enum outcome {
	CANNOT_ATTACH = 1,
	CANNOT_WRITE,
	WRITES_BY_WORD,
	WRITES_AT_ONCE,
};

struct trial {
	pid_t subject;
	uint64_t page;
	enum outcome outcome;
};

static struct error *try_writing(void *context)
{
	struct trial *trial = context;
	scoped(target_deinit) struct target target = TARGET_INIT;
	TRY(target_open(trial->subject, true, &target));
	TRY(tracee_stop(trial->subject, SECOND, &target.held));
	if (text_try_write(&target, trial->subject, trial->page, "!", 1))
		trial->outcome = WRITES_AT_ONCE;
	else if (error_drop(text_poke(&target, trial->subject, trial->page, "!", 1)))
		trial->outcome = CANNOT_WRITE;
	else
		trial->outcome = WRITES_BY_WORD;
	return NULL;
}

static _Noreturn void run_trial(void)
{
	void *page = mmap(NULL, machine_page_size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pid_t self = getpid();
	struct trial trial = { fork(), (uintptr_t)page, CANNOT_ATTACH };
	if (!trial.subject) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		while (getppid() == self)
			pause();
	} else if (trial.subject > 0) {
		error_drop(ptrace_session_run(try_writing, &trial));
		kill(trial.subject, SIGKILL);
		waitpid(trial.subject, NULL, 0);
	}
	_exit((int)trial.outcome);
}

struct finding doctor_code_writes(void)
{
	int status = 0;
	/* An ignored SIGCHLD would hide the status. */
	signal(SIGCHLD, SIG_DFL);
	pid_t trial = fork();
	if (!trial)
		run_trial();
	bool has_exited = trial > 0 && waitpid(trial, &status, 0) == trial && WIFEXITED(status);
	switch (has_exited ? WEXITSTATUS(status) : CANNOT_ATTACH) {
	case WRITES_AT_ONCE:
		return finding_ok("/proc/PID/mem lets a tracer write to code");
	case WRITES_BY_WORD:
		return finding_make(
			HEALTH_LIMITED, "boot with proc_mem.force_override=ptrace",
			"/proc/PID/mem does not write to code, so attaching is slower; hits are not");
	case CANNOT_WRITE:
		return finding_make(HEALTH_BROKEN, "allow ptrace in the SELinux or AppArmor policy",
				    "the kernel lets no tracer write to code");
	default:
		return finding_make(HEALTH_BROKEN,
				    "allow ptrace in Yama, the seccomp profile and the security policy",
				    "Sonde cannot attach even to its own child");
	}
}
