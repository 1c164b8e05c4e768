/* Saves the ledger (runtime/ledger.h), and tells which Sonde owns the process. */
#pragma once

#include "process/ptrace/target.h"

struct error *ledger_save(struct target *target);
/* Saves it beside a newly loaded runtime, and retires the old ledger, if any. A thread must be held. */
struct error *ledger_move(struct target *target, uint64_t runtime_base);
struct ledger_owner ledger_self(void);
bool ledger_is_ours(const struct target *target);
/* Fails if a living Sonde other than this one holds the process. */
struct error *ledger_check_owner(struct target *target);
