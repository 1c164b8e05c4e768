/*
 * Remote functions that give address space back to the program, and take it again. Each changes the mappings
 * and the ledger together, so that the two agree wherever Sonde is killed.
 *
 * Released buffers are covered with anonymous memory, since a thread may still be on its way to them.
 * Generated code reads an event's switch before anything else there, in the same rseq section, and the
 * runtime does so at the start of a hit. So once all sections have been aborted and no thread is in the
 * runtime, only the switches need stay, which now say "off".
 */
#include <linux/mman.h>

#include "runtime/runtime.h"

static uint64_t threads_in_runtime(void)
{
	uint64_t count = load(&runtime.threads.without_spare);
	for (size_t i = 0; i < SPARE_STACKS; i++)
		count += load(&runtime.threads.stacks_taken[i]);
	for (size_t i = 0; i < THREAD_SLOTS; i++) {
		if (load(&runtime.threads.in_use[i / 64]) >> i % 64 & 1)
			count += load(&runtime.threads.slots[i].depth);
	}
	return count;
}

static bool is_lane_in_use(const struct lazy_mapping *lazy)
{
	for (uint32_t i = 0; i < ledger.range_count; i++) {
		if (lazy_is_lane_of(lazy, ledger.ranges[i].inode))
			return true;
	}
	return false;
}

static void unmap_lazy(struct lazy_mapping *lazy)
{
	uint64_t address = __atomic_exchange_n(&lazy->address, 0, __ATOMIC_SEQ_CST);
	/* If Sonde has died, the other threads run again, and one may just have taken a stack here. */
	if (lazy == &runtime.lazy_mappings[LAZY_STACKS] && threads_in_runtime() > 1) {
		store(&lazy->address, address);
		return;
	}
	if (address)
		memory_call(munmap, address, lazy->size);
	store(&lazy->key, 0);
}

int64_t release_unmap(bool with_tables)
{
	if (threads_in_runtime() > 1)
		return -EBUSY;
	uint64_t kept = ledger_switches_size(&ledger);
	for (struct shared_range *range = ledger.ranges; range < ledger.ranges + ledger.range_count;
	     range++) {
		if (ledger_can_shrink(&ledger, range) &&
		    !memory_call(munmap, range->address + kept, range->size - kept))
			range->size = kept;
	}
	/* Open calls and their chains point into the lazy mappings, and a hit may have ended since the wipe.
	 */
	with_tables = with_tables &&
		      !system_call(madvise, (uintptr_t)runtime.calls,
				   sizeof(runtime) - offsetof(struct runtime_data, calls), MADV_DONTNEED);
	for (size_t i = 0; i < LAZY_LIMIT; i++) {
		bool is_unused = i >= LAZY_LANES ? !is_lane_in_use(&runtime.lazy_mappings[i])
				 : i >= LAZY_WALKS && i < LAZY_CALLS ? !load(&runtime.settings.walks.version)
								     : with_tables && i != LAZY_RECEIVERS;
		if (is_unused)
			unmap_lazy(&runtime.lazy_mappings[i]);
	}
	return 0;
}

int64_t release_widen(uint64_t index, uint64_t size)
{
	struct shared_range *range = &ledger.ranges[index];
	int64_t mapped = runtime_mmap(range->address + range->size, size - range->size, PROT_NONE,
				      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
	if (is_failure(mapped))
		return mapped;
	range->size = size;
	return 0;
}
