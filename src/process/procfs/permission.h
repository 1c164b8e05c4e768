/* Explains why the kernel does not let Sonde trace a process. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Replaces a bare refusal with its cause and cure. Other errors pass through. */
struct error *permission_explain(pid_t tid, struct error *error) __attribute__((returns_nonnull));
/* kernel.yama.ptrace_scope, or 0 where the kernel has no Yama. */
int permission_yama_scope(void);
bool permission_has_ptrace_capability(void);
