/* Under seccomp. The arguments are an action, then the numbers of the calls that it applies to. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "scene.h"

static long pid;

static void install(void)
{
	struct sock_filter steps[128] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
						   offsetof(struct seccomp_data, nr)) };
	unsigned short count = 1;
	const char *action = *arguments++;
	unsigned verdict = !strcmp(action, "kill")   ? SECCOMP_RET_KILL_PROCESS
			   : !strcmp(action, "trap") ? SECCOMP_RET_TRAP
						     : SECCOMP_RET_ERRNO | EPERM;
	pid = getpid();
	if (!strcmp(action, "strict")) {
		CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
		return;
	}
	for (; *arguments && atoi(*arguments); arguments++) {
		steps[count++] =
			(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, atoi(*arguments), 0, 1);
		steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, verdict);
	}
	steps[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){ count, steps }));
}

static void two_acts(void)
{
	hit_as(pid, pid, 10);
	pause_at("between\n");
	hit_as(pid, pid, 20);
	syscall(SYS_exit, 0);
}

static void install_later(void)
{
	hit(5);
	install();
	two_acts();
}

/* After a stop, the kernel has the thread go on with restart_syscall(). */
static void wait_with_timeout(void)
{
	install();
	say("ready\n");
	CHECK(poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, 1000000) == 1);
	hit_as(pid, pid, 10);
	_exit(0);
}

static void install_and_exec(void)
{
	hit(5);
	install();
	exec_self();
}

static void makes_hooked_calls(void)
{
	uid_t ids[3];
	hit(5);
	CHECK(!setresuid(1000, 1000, 0));
	install();
	CHECK(!setuid(0) && !getresuid(ids, ids + 1, ids + 2) && ids[0] == 1000 && !ids[1] && !ids[2]);
	CHECK(!mlockall(MCL_CURRENT | MCL_ONFAULT) && !munlockall());
	CHECK(!setuid(1000) && geteuid() == 1000);
	hit(5);
	CHECK(!madvise((void *)((long)tick & -4096), 4096, MADV_DONTNEED));
}

static volatile sig_atomic_t traps;

static void refuse_call(int number, siginfo_t *info, void *context)
{
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = -EACCES;
	traps++;
}

static void *change_user(void *unused)
{
	traps = 0;
	CHECK(syscall(SYS_setuid, 1000) && errno == EACCES && traps == 1);
	hit(5);
	return unused;
}

static void handles_traps(void)
{
	sigaction(SIGSYS, &(struct sigaction){ .sa_sigaction = refuse_call, .sa_flags = SA_SIGINFO }, NULL);
	install();
	join(start_thread(change_user, 0));
	change_user(NULL);
}

/* The rest of the arguments are a command. */
static void run_command(void)
{
	install();
	CHECK(!execvp(arguments[0], arguments));
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "before", two_acts, install },      { "later", install_later },
		{ "waits", NULL, wait_with_timeout }, { "exec", install_and_exec },
		{ "run", NULL, run_command },	      { "hooked_calls", makes_hooked_calls },
		{ "handles_traps", handles_traps },
	};
	return play(scenes, argv);
}
