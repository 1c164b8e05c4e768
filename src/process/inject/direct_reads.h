/*
 * A *direct read* follows a pointer with a plain load, in place of a system call (runtime/readable.h). That
 * is safe only if the runtime sees every way in which memory can be taken away. This is Sonde's side: it
 * looks for ways that no hook would see, and enables direct reads only if there are none.
 */
#pragma once

#include "process/state/state.h"

/* Returns a bit for each enum fallback_reason that shows in the process's code. Changes nothing. */
uint32_t direct_reads_check_code(const struct target *target, const struct modules *modules);
/* The same for the process's descriptors, which takes longer. */
uint32_t direct_reads_check_files(const struct target *target);
/* Must come before any patch is changed. */
struct error *direct_reads_disable(struct target *target);
/* For when the hooks of memory_hooks_add() are in place. It may still find reasons to fall back. */
struct error *direct_reads_enable(struct update *update, uint32_t *fallbacks);
/* The reasons in words, like "the process uses io_uring". The caller frees them. */
char *direct_reads_explain(uint32_t fallbacks);
/* Whether the C library registers an rseq area for every thread, where the kernel lets it. */
bool direct_reads_may_have_rseq(const struct modules *modules);
