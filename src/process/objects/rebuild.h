/* A library that was replaced on disk, as every upgrade does, can be opened by root only. Others get it from
 * memory. */
#pragma once

#include "process/ptrace/target.h"

/* Gives a file with the loadable part of the object that `mapping` belongs to, as it was before it was
 * loaded. */
struct error *rebuild_from_memory(const struct target *target, const struct mapping *mapping,
				  int *descriptor);
