/*
 * Signals during a recording. They are read in the main loop, so none can stop Sonde while it has a thread of
 * the program stopped.
 */
#pragma once

#include "cli/forwarding.h"

struct signals {
	int descriptor; /* readable when signals_handle() has work */
	int blocked;	/* a signalfd */
	int strays;
	int timer;
	sigset_t original_mask;
	struct sigaction original_child_action;
	struct sigaction original_bus_action;
	bool ignores_hang_up;
	bool was_interrupted; /* by SIGINT, SIGTERM, SIGQUIT or SIGHUP, even if that was for the command */
	uint64_t stop_asked;  /* when a stop signal arrived, or 0 */
	int sent_stop;	      /* its number, or 0 if the terminal sent it */
	struct forwarding forwarding;
};

/* Blocks the signals and opens the descriptors. Call it before any thread is started. */
struct error *signals_take_over(struct signals *signals);
/* Prepares to forward signals. Call it before the command is forked. */
struct error *signals_expect_command(struct signals *signals, char *const *command);
/* Called in Sonde as soon as the command is forked. */
void signals_note_command(void *context, pid_t command);
/* Called in the child before it runs the command. Restores the mask and the actions that Sonde inherited. */
void signals_restore(void *context);
/* Reads pending signals, and forwards them if there is a command. Returns whether to end the recording. */
bool signals_handle(struct signals *signals);
/* Passes on those that still wait, if the command lives, and ends the forwarding. Later signals are
 * Sonde's own. */
void signals_finish(struct signals *signals, bool command_lives);
/* Ends Sonde as the signal ended its command. Returns an exit status if that does not work. */
int signals_die_by(int number);
