/*
 * Writes to a process's read-only memory: its code, and Sonde's. Each function takes `tid`, a thread of the
 * process that the calling thread holds stopped.
 */
#pragma once

#include "process/ptrace/target.h"

/* text_poke() writes this much atomically, even if Sonde is killed. */
#define TEXT_WORD_SIZE sizeof(long)

/* The quick way, which is all or nothing within a page. False where the kernel does not allow it. */
bool text_try_write(struct target *target, pid_t tid, uint64_t address, const void *from, size_t size);
/* The slow way, which every kernel allows. The bytes must lie in one page and fit in one word. */
struct error *text_poke(const struct target *target, pid_t tid, uint64_t address, const void *from,
			size_t size);
/* Takes whichever way works. If Sonde is killed meanwhile, any first part of the bytes may be there. */
struct error *text_write(struct target *target, pid_t tid, uint64_t address, const void *from, size_t size);
/* Makes sure that the code at `target->bootstrap_code` has been written: see inject/spare_text.h. */
struct error *text_write_bootstrap(struct target *target, pid_t tid);
