/* Edits the runtime's table of open calls (runtime/calls.c) from outside the process. */
#pragma once

#include "base/map.h"
#include "process/ptrace/target.h"

/*
 * With every thread stopped: forgets the calls that were opened at any site but these. Their exits are about
 * to go unseen, and a later probe would otherwise pair a later exit with them.
 */
struct error *open_calls_forget(const struct target *target, const struct map *kept_sites);
