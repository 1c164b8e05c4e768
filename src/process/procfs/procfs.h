/* Small facts about processes, from /proc. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

typedef VEC(pid_t) pid_list;

/* Replace the list with every process, or with one's threads. */
void procfs_processes(pid_list *pids);
void procfs_threads(pid_t pid, pid_list *tids);
/* Appends the processes that the thread has started. */
void procfs_add_children(pid_t tid, pid_list *pids);
/* The same for all threads of a process. */
void procfs_add_all_children(pid_t pid, pid_list *pids);

/* The text of /proc/TID/NAME, and where /proc/TID/exe leads. Both give "" on failure. The caller frees it. */
char *procfs_text(pid_t tid, const char *name);
char *procfs_program(pid_t tid);
/* A field of /proc/TID/status, or NULL. The caller frees it. */
char *procfs_status(pid_t tid, const char *field);
/* The field's number at `index`; a negative index counts from the end. -1 where there is none. */
long procfs_status_number(pid_t tid, const char *field, int index);

struct procfs_stat {
	char name[64];
	char state;
	bool is_kernel_worker;
	pid_t parent;
	pid_t session; /* the pid of its leader, which may have ended */
	uint32_t cpu;  /* on which it last ran */
	uint64_t start_time;
	int exit_status; /* as from waitpid(), once it is dead; 0 if Sonde may not see it */
};

bool procfs_stat(pid_t tid, struct procfs_stat *stat);
bool procfs_is_dead(const struct procfs_stat *stat);
/* The thread if it lives, else another of its process, else 0. Kernel threads do not count. */
pid_t procfs_living_thread(pid_t tid);
/* The inode of /proc/TID/ns/KIND, or 0. */
uint64_t procfs_namespace(pid_t tid, const char *kind);
/* Whether it is in a PID namespace below that of /proc. */
bool procfs_is_nested(pid_t tid);
/* A value of the auxiliary vector, or 0. */
uint64_t procfs_auxiliary(pid_t tid, uint64_t type);
/* The ERROR_GONE that says that the process has exited. */
struct error *procfs_gone(pid_t pid) __attribute__((returns_nonnull));
