/* A process that changes its user while Sonde cannot answer gives up its buffers (runtime/users.c). Until it
 * gets new ones it counts its hits in the mailbox, which has a loss counter for each channel. */
#pragma once

#include "process/state/state.h"

/* Gives the rule the place in the mailbox where its channel's hits are counted while they have no buffers. */
void unbuffered_assign_counter(struct probing *probing, struct probe_rule *rule);
/* Passes those counts on to the channels, and visits the processes that they came from. */
void unbuffered_collect_losses(struct probing *probing);
