/*
 * Errands that give address space back to the program, and take it again. Each changes the mappings and the
 * ledger together, so that the two agree wherever Sonde is killed.
 *
 * Buffers that were given back lie under anonymous memory, since a thread may still be on its way to them.
 * Generated code reads an event's switch before anything else there, in the same rseq section, and the
 * runtime does so at the start of a hit. So once all sections have been aborted and no thread is in the
 * runtime, only the switches need stay, which now say "off".
 */
#include <linux/mman.h>

#include "runtime/runtime.h"

static uint64_t threads_in_runtime(void)
{
	uint64_t count = load(&home.threads.unsheltered);
	for (size_t i = 0; i < SPARE_STACKS; i++)
		count += load(&home.threads.stacks_taken[i]);
	for (size_t i = 0; i < THREAD_SLOTS; i++) {
		if (load(&home.threads.in_use[i / 64]) >> i % 64 & 1)
			count += load(&home.threads.slots[i].depth);
	}
	return count;
}

static bool is_lane_in_use(const struct annex *annex)
{
	for (uint32_t i = 0; i < ledger.share_count; i++) {
		if (annex_is_lane_of(annex, ledger.shares[i].inode))
			return true;
	}
	return false;
}

static void unmap_annex(struct annex *annex)
{
	uint64_t address = __atomic_exchange_n(&annex->address, 0, __ATOMIC_SEQ_CST);
	/* If Sonde has died, the other threads run again, and one may just have taken a stack here. */
	if (annex == &home.annexes[ANNEX_STACKS] && threads_in_runtime() > 1) {
		store(&annex->address, address);
		return;
	}
	if (address)
		memory_call(munmap, address, annex->size);
	store(&annex->key, 0);
}

int64_t release_unmap(bool with_tables)
{
	if (threads_in_runtime() > 1)
		return -EBUSY;
	uint64_t kept = ledger_switches_size(&ledger);
	for (struct ledger_share *share = ledger.shares; share < ledger.shares + ledger.share_count;
	     share++) {
		if (ledger_can_shrink(&ledger, share) &&
		    !memory_call(munmap, share->address + kept, share->size - kept))
			share->size = kept;
	}
	/* The open calls point into the annexes. */
	with_tables = with_tables &&
		      !system_call(madvise, (uintptr_t)home.calls, sizeof(home.calls), MADV_DONTNEED);
	for (size_t i = with_tables ? 0 : ANNEX_LANES; i < ANNEX_LIMIT; i++) {
		if (!is_lane_in_use(&home.annexes[i]))
			unmap_annex(&home.annexes[i]);
	}
	return 0;
}

int64_t release_widen(uint64_t index, uint64_t size)
{
	struct ledger_share *share = &ledger.shares[index];
	int64_t mapped = annex_map(share->address + share->size, size - share->size, PROT_NONE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1);
	if (is_failure(mapped))
		return mapped;
	share->size = size;
	return 0;
}
