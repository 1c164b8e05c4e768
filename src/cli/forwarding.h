/* Gives a command each signal that Sonde gets in its place, unless the command has got it too. */
#pragma once

#include <signal.h>

#include "base/vec.h"
#include "cli/witness.h"

struct noted_signal {
	siginfo_t info;
	uint64_t time; /* when it was noted */
	bool is_early; /* it came before there was a command */
	bool is_dropped;
};

typedef VEC(struct noted_signal) signal_list;

/* A zeroed one forwards nothing. */
struct forwarding {
	pid_t command; /* 0 until it is forked */
	struct witness in_group;
	struct witness outside_group;
	signal_list waiting;   /* what Sonde has got, in order */
	signal_list witnessed; /* what the command has got, and Sonde not yet */
};

/* Just before the command is forked. */
struct error *forwarding_start(struct forwarding *forwarding, char *const *command);
void forwarding_deinit(struct forwarding *forwarding);

/*
 * A round is forwarding_listen(), then forwarding_add() for each signal that Sonde has got, then
 * forwarding_send(). One is needed when a witness's socket is readable, and soon after any that leaves
 * signals waiting. Those that were noted before the time that the first returns are sent by the last;
 * `hurries` makes that all.
 */
uint64_t forwarding_listen(struct forwarding *forwarding, bool hurries);
void forwarding_add(struct forwarding *forwarding, const siginfo_t *info);
void forwarding_send(struct forwarding *forwarding, uint64_t due);

static inline bool is_job_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}
