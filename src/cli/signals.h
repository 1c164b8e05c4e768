/* Signals during a recording. Sonde takes them between its steps, so that none stops it while it holds a
 * thread. */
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
	uint64_t stop_asked; /* when the job was told to stop, or 0 */
	int sent_stop;	     /* that signal if a process sent it, or 0 */
	struct forwarding forwarding;
};

/* Before any thread is started. */
struct error *signals_take_over(struct signals *signals);
/* Before a command is forked. */
struct error *signals_expect_command(struct signals *signals, char *const *command);
/* In Sonde, as soon as it is forked. */
void signals_note_command(void *context, pid_t command);
/* For a child, before it runs a command: everything as Sonde itself found it. */
void signals_restore(void *context);
/* With a command, passes on those that it has not got itself. Returns whether one asks for the recording's
 * end. */
bool signals_handle(struct signals *signals);
/* Passes on those that still wait, if the command lives, and ends the forwarding. */
void signals_finish(struct signals *signals, bool command_lives);
/* Ends Sonde as the signal ended its command. Returns an exit status if that does not work. */
int signals_die_by(int number);
