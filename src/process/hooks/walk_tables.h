/* Sonde's side of runtime/walk_tables.h: keeps a process's tables in line with its objects and the rules. */
#pragma once

#include "process/state/state.h"

/* Writes the directory and the tables that it lacks, before any hook can need them. May hold a thread. */
struct error *walk_tables_supply(struct update *update);
/* At the end of an update: lets the process use its caches, unless it has loaded something meanwhile. */
struct error *walk_tables_confirm(struct update *update);
/* After this the memory may be unmapped. `had_any` says whether there was a directory. */
struct error *walk_tables_withdraw(struct target *target, bool *had_any);
