/* Finds processes by pid or name, and lists their objects without stopping them or writing to them. */
#pragma once

#include "process/procfs/procfs.h"
#include "resolve/scope.h"

/* Adds the processes that `-p` means: pids or process names, with commas between. */
struct error *process_find(const char *text, pid_list *pids);

struct process_inspection;

/* Fills in the scope's objects and `choose_ifunc`, which last until the inspection is destroyed. */
struct error *process_inspection_create(pid_t pid, struct resolve_scope *scope,
					struct process_inspection **created);
/* Why its pointers would be read by system call, or NULL. The caller frees it. */
char *process_inspection_fallbacks(const struct process_inspection *inspection);
void process_inspection_destroy(struct process_inspection *inspection);
DEFINE_SCOPED(struct process_inspection, process_inspection_destroy)
