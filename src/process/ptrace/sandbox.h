/* Which of Sonde's system calls a process's seccomp filters might punish. */
#pragma once

#include "process/ptrace/target.h"
#include "runtime/system.h"

/* Gives a bit for each enum system_call. ERROR_DENIED where that cannot be learnt. May hold a thread.
 * With `is_forced`, filters are taken to be harmless, and only strict mode is refused. */
struct error *sandbox_judge(struct target *target, bool is_forced, uint64_t *forbidden);
/* The same for Sonde's own filters, which its children inherit: each call is tried in a child. */
uint64_t sandbox_judge_own(void);
/* Fails, with the names, if a call that Sonde cannot do without is forbidden. */
struct error *sandbox_check_essentials(pid_t pid, uint64_t forbidden);
/* "futex, prctl". The caller frees it. */
char *sandbox_names(uint64_t calls);
