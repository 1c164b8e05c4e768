/* Only root can open a mapped library that was replaced on disk, as by an upgrade. For other users, Sonde
 * rebuilds the file from the process's memory, and undoes its own patches and the loader's relocations. */
#pragma once

#include "process/ptrace/target.h"

/* Gives a file that holds the loadable part of the object that `mapping` belongs to. */
struct error *rebuild_from_memory(const struct target *target, const struct mapping *mapping,
				  int *descriptor);
