/* What the kernel's probes do differently on each architecture. */
#pragma once

#include "base/cursor.h"
#include "kernel/access.h"

/*
 * "%di" for a register's DWARF number, or NULL. Adding `*addend` to what such a probe fetches gives the value
 * at the probed instruction; for a return probe, at the return instruction.
 */
const char *tracefs_register(uint32_t number, enum kernel_probe_kind kind, int64_t *addend);
/* The function that runs a system call is named with this, and then the call's name. */
extern const char system_call_prefix[];
/* What a kprobe at that function's entry fetches for an argument, counted from 0; NULL past the last. */
const char *system_call_argument(size_t index);
/* Why the instruction that these bytes begin with must not get a uprobe, or NULL. */
const char *uprobe_refusal(struct cursor code);
/* Whether the function is where an interrupt or an exception enters the kernel. */
bool is_interrupt_entry(const char *function);
/* Whether it is where a system call enters, or a thread or a CPU begins. */
bool is_stack_root(const char *function);
