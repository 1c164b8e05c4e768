/* Finds the processes that a daemon's rules apply to. The rest of the interface is process/probing.h. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct probing;

/* Updates the processes that the rules apply to, or no longer do: all if they changed, else only new ones. */
void probing_discover(struct probing *probing, bool rules_changed);
/* Restores the processes that a killed daemon of the same identity left patched. */
void probing_clean_up(struct probing *probing);
/* Gives a process that links libsonde, and waits at its start, the rules as if it had come by `sonde run`. */
void probing_attach_starting(struct probing *probing, pid_t pid, const bool *gave_up);
/* See engine_adopt(). */
struct error *probing_adopt(struct probing *probing, pid_t pid, void (*release)(void *context),
			    void *context);
