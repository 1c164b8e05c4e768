/* The file that a thread's exec would run, found as that thread would find it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct exec_file {
	pid_t tid;
	int folder; /* the thread's descriptor that `name` is relative to, or AT_FDCWD */
	const char *name;
};

/* True only if the file certainly does not exist, as with most of the names that a search of PATH tries. */
bool exec_file_is_absent(struct exec_file file);
/* Whether it, or a script's interpreter, would give the process rights that ptrace takes away. */
bool exec_file_gains_rights(struct exec_file file);
