/* Finds a thread by the id that it has in its own PID namespace. */
#pragma once

#include "process/procfs/procfs.h"

/*
 * Returns the first thread whose own id is `own_tid`, and that `accepts`; or 0. `pid` is its process's id,
 * either as Sonde sees it or as the process does.
 */
pid_t inner_ids_find_thread(pid_t pid, pid_t own_tid, bool (*accepts)(void *context, pid_t tid),
			    void *context);
