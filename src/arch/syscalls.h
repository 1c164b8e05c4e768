/* Finds the instructions by which an object enters the kernel, without decoding all of it. */
#pragma once

#include "arch/code_description.h"

/* False only if it certainly does not. Needs only the segments, the texts and the extents. */
bool description_may_enter_kernel(const struct code_description *description);

/* As code_syscalls(), but false, with none, where that would take a scan of all of a large object. */
bool code_syscalls_if_cheap(struct code *code, const struct code_syscall **syscalls, size_t *count);
/* In a way that code_syscalls() leaves out: for another architecture, or in bytes that are not understood. */
bool code_has_unlisted_entry(struct code *code);
