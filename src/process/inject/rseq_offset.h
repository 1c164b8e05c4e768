/* Finds the offset from the thread pointer at which every thread of a process has its rseq area. */
#pragma once

#include "process/state/state.h"

/* With a thread held. Sets `rseq_max_distance`, and `rseq_offset` if the C library has registered that
 * thread. */
void rseq_offset_learn(const struct update *update, struct settings *settings);
