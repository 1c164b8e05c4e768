/*
 * Every signal is blocked, and read from a descriptor. A fault or an abort() of Sonde's own still ends it,
 * since the kernel and the C library unblock those. SIGBUS stays open for base/guarded.h.
 */
#include "cli/signals.h"

#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "analyze/report/panel.h"
#include "base/quantity.h"
#include "base/stray_signal.h"
#include "process/procfs/procfs.h"

#define ROUND_PERIOD (10 * MILLISECOND)
/* A program that handles a stop signal may tidy up, and then send itself SIGSTOP. */
#define TIDYING_TIME (5 * SECOND)

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (stray_signal_keep(info))
		return;
	signal(number, SIG_DFL);
	raise(number);
}

static void report_child_stops(bool is_wanted)
{
	sigaction(SIGCHLD,
		  &(struct sigaction){ .sa_handler = SIG_DFL, .sa_flags = is_wanted ? 0 : SA_NOCLDSTOP },
		  NULL);
}

static struct error *watch(const struct signals *signals, int descriptor)
{
	if (epoll_ctl(signals->descriptor, EPOLL_CTL_ADD, descriptor,
		      &(struct epoll_event){ .events = EPOLLIN }))
		return error_system("cannot watch for signals");
	return NULL;
}

struct error *signals_take_over(struct signals *signals)
{
	sigset_t set;
	sigfillset(&set);
	sigdelset(&set, SIGBUS);
	signals->descriptor = epoll_create1(EPOLL_CLOEXEC);
	signals->blocked = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	signals->strays = stray_signals_open();
	signals->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (signals->descriptor < 0 || signals->blocked < 0 || signals->strays < 0 || signals->timer < 0)
		return error_system("cannot watch for signals");
	/* An ignored SIGHUP means nohup, and stays ignored. An ignored SIGINT does not: shells ignore it for
	 * background jobs, whose scripts still use it to end them. */
	struct sigaction hang_up;
	signals->ignores_hang_up = !sigaction(SIGHUP, NULL, &hang_up) && hang_up.sa_handler == SIG_IGN;
	sigaction(SIGCHLD, NULL, &signals->original_child_action);
	report_child_stops(false);
	sigaction(SIGBUS, NULL, &signals->original_bus_action);
	/* If there is a handler already, it is that of base/guarded.c, which passes sent signals on too. */
	if (!(signals->original_bus_action.sa_flags & SA_SIGINFO))
		sigaction(SIGBUS,
			  &(struct sigaction){ .sa_sigaction = on_bus_error,
					       .sa_flags = SA_SIGINFO | SA_RESTART },
			  NULL);
	sigprocmask(SIG_SETMASK, &set, &signals->original_mask);
	TRY(watch(signals, signals->blocked));
	TRY(watch(signals, signals->strays));
	return watch(signals, signals->timer);
}

struct error *signals_expect_command(struct signals *signals, char *const *command)
{
	TRY(forwarding_start(&signals->forwarding, command));
	TRY(watch(signals, signals->forwarding.in_group.socket));
	return watch(signals, signals->forwarding.outside_group.socket);
}

void signals_restore(void *context)
{
	const struct signals *signals = context;
	sigaction(SIGCHLD, &signals->original_child_action, NULL);
	/* If Sonde found the handler of base/guarded.c, guarded_restore_signal() undoes that instead. */
	if (!(signals->original_bus_action.sa_flags & SA_SIGINFO))
		sigaction(SIGBUS, &signals->original_bus_action, NULL);
	sigprocmask(SIG_SETMASK, &signals->original_mask, NULL);
}

/* Those that a handler caught (base/stray_signal.h) come first, as they were at the front of the queue. */
static bool next_signal(const struct signals *signals, siginfo_t *info)
{
	struct signalfd_siginfo read_info;
	if (read(signals->strays, info, sizeof(*info)) == sizeof(*info))
		return true;
	if (read(signals->blocked, &read_info, sizeof(read_info)) != sizeof(read_info))
		return false;
	*info = (siginfo_t){ .si_signo = (int)read_info.ssi_signo, .si_code = read_info.ssi_code };
	info->si_pid = (pid_t)read_info.ssi_pid;
	info->si_uid = read_info.ssi_uid;
	info->si_ptr = (void *)(uintptr_t)read_info.ssi_ptr;
	return true;
}

/* Whether Sonde's own activity caused the signal, like SIGCHLD, or SIGPIPE after a failed write. */
static bool is_about_sonde(const siginfo_t *info)
{
	return info->si_pid == getpid() || (info->si_signo == SIGCHLD && info->si_code > 0);
}

static bool ends_a_recording(const struct signals *signals, int number)
{
	if (number == SIGHUP)
		return !signals->ignores_hang_up;
	return !is_job_stop(number) && number != SIGCONT && number != SIGCHLD && number != SIGWINCH &&
	       number != SIGURG && number != SIGPIPE && number != SIGXFSZ;
}

/* Reads all pending signals. Returns whether one of them ends the recording. */
static bool take_signals(struct signals *signals, bool has_command)
{
	bool asks_for_end = false;
	for (siginfo_t info; next_signal(signals, &info);) {
		int number = info.si_signo;
		if (is_about_sonde(&info))
			continue;
		if (is_job_stop(number) || number == SIGCONT) {
			signals->stop_asked = number == SIGCONT ? 0 : monotonic_now();
			signals->sent_stop = info.si_code == SI_KERNEL ? 0 : number;
			report_child_stops(signals->stop_asked);
		}
		signals->was_interrupted |= number == SIGINT || number == SIGTERM || number == SIGQUIT ||
					    (number == SIGHUP && !signals->ignores_hang_up);
		bool is_out_of_cpu_time = number == SIGXCPU && info.si_code == SI_KERNEL;
		if (has_command && !is_out_of_cpu_time)
			forwarding_add(&signals->forwarding, &info);
		else
			asks_for_end |= ends_a_recording(signals, number);
	}
	return asks_for_end;
}

static void plan_next_round(const struct signals *signals)
{
	const struct forwarding *forwarding = &signals->forwarding;
	bool is_needed = forwarding->waiting.count || forwarding->witnessed.count;
	timerfd_settime(signals->timer, 0,
			&(struct itimerspec){ .it_value.tv_nsec = is_needed ? ROUND_PERIOD : 0 }, NULL);
}

void signals_note_command(void *context, pid_t command)
{
	struct signals *signals = context;
	take_signals(signals, true);
	signals->forwarding.command = command;
	plan_next_round(signals);
}

static bool is_in_mask(pid_t process, const char *field, int number)
{
	scoped_free char *mask = procfs_status(process, field);
	return mask && strtoull(mask, NULL, 16) >> (number - 1) & 1;
}

/*
 * The shell watches Sonde to learn that the job has stopped. So Sonde stops once the command has, which may
 * handle or ignore the signal instead. If a process sent the signal and the command has its default action,
 * Sonde stops at once, even if the command blocks it. For the terminal's signal it always waits, since the
 * kernel discards that where no shell is left to continue the job.
 */
static bool must_stop(const struct signals *signals)
{
	pid_t command = signals->forwarding.command;
	if (!signals->stop_asked || signals->forwarding.waiting.count)
		return false;
	int sent = signals->sent_stop;
	if (!command ||
	    (sent && !is_in_mask(command, "SigCgt", sent) && !is_in_mask(command, "SigIgn", sent)))
		return true;
	siginfo_t stop = { 0 };
	if (waitid(P_PID, (id_t)command, &stop, WSTOPPED | WNOHANG | WNOWAIT) || !stop.si_pid)
		return false;
	return stop.si_status != SIGSTOP || monotonic_now() - signals->stop_asked < TIDYING_TIME;
}

bool signals_handle(struct signals *signals)
{
	struct forwarding *forwarding = &signals->forwarding;
	uint64_t due = forwarding->command ? forwarding_listen(forwarding, false) : 0;
	bool asks_for_end = take_signals(signals, forwarding->command);
	forwarding_send(forwarding, due);
	plan_next_round(signals);
	if (must_stop(signals)) {
		signals->stop_asked = 0;
		panel_erase();
		raise(SIGSTOP);
	}
	return asks_for_end;
}

void signals_finish(struct signals *signals, bool command_lives)
{
	if (command_lives) {
		take_signals(signals, true);
		forwarding_send(&signals->forwarding, forwarding_listen(&signals->forwarding, true));
	}
	forwarding_deinit(&signals->forwarding);
	signals->forwarding.command = 0;
}

int signals_die_by(int number)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	prctl(PR_SET_DUMPABLE, 0); /* the core that matters is the command's */
	signal(number, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
	return 128 + number;
}
