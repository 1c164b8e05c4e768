/* A process that changes its user while Sonde cannot answer gives up its buffers (runtime/users.c). Until it
 * gets new ones it counts its hits in the mailbox, which has a loss counter for each channel. */
#pragma once

#include "process/state/state.h"

/* Gives the rule its channel's loss counter. */
void unbuffered_assign_counter(struct probing *probing, struct probe_rule *rule);
/* Passes those counts on to the channels, and updates the processes that they came from. */
void unbuffered_collect_losses(struct probing *probing);
