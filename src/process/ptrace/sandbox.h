/*
 * Sonde's code makes system calls inside the traced process, where a seccomp filter may *punish* them: answer
 * with a signal or a kill, and not just an error. This works out which calls are at risk, so that they are
 * never made. Root can read the filters. Filters that Sonde has too are tried out in a child.
 */
#pragma once

#include "process/ptrace/target.h"
#include "runtime/system.h"

/* Gives a bit for each enum system_call at risk, or ERROR_DENIED if that cannot be learnt. May hold a thread.
 * With `is_forced`, filters are taken to be harmless, and only strict mode is refused. */
struct error *sandbox_judge(struct target *target, bool is_forced, uint64_t *forbidden);
/* The same for Sonde's own filters, which its children inherit: each call is tried in a child. */
uint64_t sandbox_judge_own(void);
/* Fails, with the names, if a call that Sonde cannot do without is forbidden. */
struct error *sandbox_check_essentials(pid_t pid, uint64_t forbidden);
/* The calls' names, like "futex, prctl". The caller frees them. */
char *sandbox_names(uint64_t calls);
