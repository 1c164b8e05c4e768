/* Makes a stop invisible to the system call that a thread was in. */
#pragma once

#include "process/ptrace/target.h"

/*
 * For a thread that has just been stopped. If that has cut its call short, or would start its timeout over,
 * changes its registers so that it finishes the call once it is let go, whether or not Sonde still lives.
 */
void resume_prepare(struct target *target, struct tracee *thread);
