/* Passes signals that Sonde receives on to its command, unless the command has received them too. */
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
	signal_list waiting;   /* signals that Sonde has received and not yet passed on, in order */
	signal_list witnessed; /* signals that the command has received, and Sonde has not yet */
};

/* Starts the witnesses. Call it just before forking the command. */
struct error *forwarding_start(struct forwarding *forwarding, char *const *command);
void forwarding_deinit(struct forwarding *forwarding);

/*
 * One round of forwarding calls forwarding_listen(), then forwarding_add() for each signal that Sonde has
 * received, then forwarding_send(). Run a round when a witness's socket is readable, and soon after any round
 * that leaves signals waiting. forwarding_listen() returns a time, `due`, and forwarding_send() sends the
 * signals that were added before it. With `is_last_round`, all waiting signals are due.
 */
uint64_t forwarding_listen(struct forwarding *forwarding, bool is_last_round);
void forwarding_add(struct forwarding *forwarding, const siginfo_t *info);
void forwarding_send(struct forwarding *forwarding, uint64_t due);

static inline bool is_job_stop(int number)
{
	return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}
