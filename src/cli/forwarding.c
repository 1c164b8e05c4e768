/*
 * A signal does not say whether it was sent to Sonde alone, or to the command as well: by killpg(), the
 * terminal, `timeout`, or a service manager that signals each process of a unit. Passing on the second kind
 * would deliver it twice. So Sonde starts two idle processes, called witnesses, which nobody has a reason to
 * signal on their own. If a witness receives a signal, the command has received it too.
 *
 * One witness is in Sonde's process group, and is consulted while the command is in that group. The other has
 * a group of its own, so it receives only what is sent to each process. It is consulted once the command has
 * left Sonde's group.
 *
 * A sender that signals processes one by one may reach Sonde first. So Sonde waits a moment for a witness's
 * report before it passes a signal on, and longer while the sender is still running.
 */
#include "cli/forwarding.h"

#include <errno.h>
#include <sys/syscall.h>

#include "base/quantity.h"
#include "process/procfs/procfs.h"

#define SHORTEST_WAIT (50 * MILLISECOND)
#define LONGEST_WAIT (500 * MILLISECOND)

struct error *forwarding_start(struct forwarding *forwarding, char *const *command)
{
	TRY(witness_start(&forwarding->in_group, command, false));
	return witness_start(&forwarding->outside_group, command, true);
}

void forwarding_deinit(struct forwarding *forwarding)
{
	witness_stop(&forwarding->in_group);
	witness_stop(&forwarding->outside_group);
	vec_deinit(&forwarding->waiting);
	vec_deinit(&forwarding->witnessed);
}

static bool has_waited_enough(const struct noted_signal *noted, uint64_t now)
{
	struct procfs_stat sender;
	if (now - noted->time < SHORTEST_WAIT)
		return false;
	return now - noted->time >= LONGEST_WAIT || !procfs_stat(noted->info.si_pid, &sender) ||
	       (sender.state != 'R' && sender.state != 'D');
}

static void read_reports(struct forwarding *forwarding, struct witness *witness, bool stands_for_command,
			 bool must_be_sure)
{
	if (stands_for_command && must_be_sure)
		witness_ask(witness);
	struct noted_signal noted = { 0 };
	while (witness_next(witness, &noted.info.si_signo, &noted.info.si_pid)) {
		noted.time = monotonic_now();
		if (stands_for_command)
			vec_push(&forwarding->witnessed, noted);
	}
}

uint64_t forwarding_listen(struct forwarding *forwarding, bool is_last_round)
{
	uint64_t now = monotonic_now();
	uint64_t due = 0;
	vec_for_each(noted, &forwarding->waiting) {
		if (!is_last_round && !noted->is_early && !has_waited_enough(noted, now))
			break;
		due = noted->time + 1;
	}
	bool is_in_group = getpgid(forwarding->command) == getpgrp();
	read_reports(forwarding, &forwarding->in_group, is_in_group, due);
	read_reports(forwarding, &forwarding->outside_group, !is_in_group, due);
	/* This call changes nothing, but it waits for the lock that the kernel holds while it signals a
	 * group. After it, Sonde has its own copy of any signal that the witness got through the group. */
	if (forwarding->witnessed.count)
		setpgid(0, getpgrp());
	return due;
}

void forwarding_add(struct forwarding *forwarding, const siginfo_t *info)
{
	/* A stop signal and SIGCONT cancel each other, as they do while pending in the kernel. */
	vec_for_each(noted, &forwarding->waiting) {
		int earlier = noted->info.si_signo;
		noted->is_dropped |= info->si_signo == SIGCONT
					     ? is_job_stop(earlier)
					     : is_job_stop(info->si_signo) && earlier == SIGCONT;
	}
	vec_push(&forwarding->waiting,
		 (struct noted_signal){ *info, monotonic_now(), .is_early = !forwarding->command });
}

/* Drops Sonde's copy of a signal that the command has received. Real-time signals queue, so only one is
 * dropped. Others merge, so all are: `timeout`, for one, signals both its child and its group. */
static bool drop_waiting(struct forwarding *forwarding, int number)
{
	bool found = false;
	vec_for_each(noted, &forwarding->waiting) {
		if (noted->info.si_signo != number || noted->is_dropped || noted->is_early)
			continue;
		found = noted->is_dropped = true;
		if (number >= SIGRTMIN)
			break;
	}
	return found;
}

/* Returns false if the command's queue is full. The kernel lets only a queued signal keep its sender. */
static bool send_on(pid_t command, siginfo_t *info)
{
	if (info->si_code >= 0 || info->si_code == SI_TKILL) {
		kill(command, info->si_signo);
		return true;
	}
	return !syscall(SYS_rt_sigqueueinfo, command, info->si_signo, info) || errno != EAGAIN;
}

void forwarding_send(struct forwarding *forwarding, uint64_t due)
{
	uint64_t now = monotonic_now();
	/* Keep a witness's report for a while, as Sonde's copy may come later. An old one is of another
	 * signal. */
	vec_for_each(noted, &forwarding->witnessed)
		noted->is_dropped =
			drop_waiting(forwarding, noted->info.si_signo) || has_waited_enough(noted, now);
	vec_for_each(noted, &forwarding->waiting) {
		/* What the command sends to its parent is not sent back. */
		noted->is_dropped = noted->is_dropped ||
				    (noted->time < due && (noted->info.si_pid == forwarding->command ||
							   send_on(forwarding->command, &noted->info)));
		if (!noted->is_dropped)
			break;
	}
	vec_remove_if(noted, &forwarding->witnessed, noted->is_dropped);
	vec_remove_if(noted, &forwarding->waiting, noted->is_dropped);
}
