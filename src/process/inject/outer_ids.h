/* Tells a process in another PID namespace the ids that Sonde sees: see model/outer_ids.h. */
#pragma once

#include "process/ptrace/target.h"

/* For a process that Sonde has just taken over: drops what another Sonde told it, and tells every thread's.
 */
struct error *outer_ids_tell_all(const struct target *target, bool shares_pid_namespace);
/* Tells one thread's ids, and its process's. The target must be open for writing. */
struct error *outer_ids_tell(const struct target *target, pid_t tid);
