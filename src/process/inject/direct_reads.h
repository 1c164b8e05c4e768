/* Sonde's side of direct reads: whether a process may make them. runtime/readable.h has the protocol. */
#pragma once

#include "process/state/state.h"

/* What can be seen against them before any hook is chosen: a bit for each enum fallback_reason. Changes
 * nothing. */
uint32_t direct_reads_check_code(const struct target *target, const struct modules *modules);
/* The same for its descriptors, which takes longer. */
uint32_t direct_reads_check_files(const struct target *target);
/* Before any patch is changed. */
struct error *direct_reads_disable(struct target *target);
/* Once the hooks of memory_hooks_add() are in place. It may find objections after all. */
struct error *direct_reads_enable(struct update *update, uint32_t *fallbacks);
/* "it uses io_uring", and so on. The caller frees it. */
char *direct_reads_explain(uint32_t fallbacks);
/* Whether the C library registers an rseq area for every thread, where the kernel lets it. */
bool direct_reads_may_have_rseq(const struct modules *modules);
