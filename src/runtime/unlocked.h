/*
 * Maps memory for Sonde in a process that may have called mlockall(MCL_FUTURE). There a plain mmap() would be
 * made resident and be charged to the program's RLIMIT_MEMLOCK, or fail for it. But a mapping that is not
 * locked stays so as it grows. So one page is mapped, unlocked, and grown.
 */
#pragma once

#include <linux/errno.h>

#include "runtime/system.h"

#define UNLOCKED_SYSTEM_CALLS (SYSTEM_BIT(munlock) | SYSTEM_BIT(mremap) | SYSTEM_BIT(munmap))

/* Gives the kernel's result. */
typedef int64_t system_caller(void *context, enum system_call call, const uint64_t arguments[6]);

/* The arguments and the result are those of mmap(). The includer supplies the kernel's MAP_ constants. */
static inline int64_t map_unlocked(system_caller *call, void *context, const uint64_t arguments[6])
{
	uint64_t address = arguments[0];
	uint64_t flags = arguments[3];
	bool replaces = flags & MAP_FIXED;
	int64_t seed = call(context, SYSTEM_mmap,
			    (const uint64_t[6]){ replaces ? 0 : address, MACHINE_MIN_PAGE, arguments[2],
						 flags & ~(uint64_t)MAP_FIXED, arguments[4], arguments[5] });
	if (seed < 0)
		return seed;
	const uint64_t page[6] = { (uint64_t)seed, MACHINE_MIN_PAGE };
	call(context, SYSTEM_munlock, page);
	uint64_t how = replaces			     ? MREMAP_MAYMOVE | MREMAP_FIXED
		       : flags & MAP_FIXED_NOREPLACE ? 0
						     : MREMAP_MAYMOVE;
	int64_t grown =
		call(context, SYSTEM_mremap,
		     (const uint64_t[6]){ (uint64_t)seed, MACHINE_MIN_PAGE, arguments[1], how, address });
	if (grown < 0)
		call(context, SYSTEM_munmap, page);
	return grown == -ENOMEM && !how ? -EEXIST : grown;
}
