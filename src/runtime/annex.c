/*
 * Memory that few recordings need is mapped by the hit that first needs it, as an *annex*. So a process pays
 * in address space only for what its probes use. A hit that cannot have an annex is counted as lost.
 * Generated code never touches one, so Sonde can unmap them whenever no thread is in the runtime.
 */
#include <linux/mman.h>

#include "runtime/runtime.h"
#include "runtime/unlocked.h"

#define TABLE_SPACING ((uint64_t)32 << 20) /* more than the largest */

static int64_t make_call(void *unused, enum system_call call, const uint64_t arguments[6])
{
	(void)unused;
	uint32_t number = system_call_number(call);
	if (load(&home.settings.forbidden) >> call & 1)
		return -ENOSYS;
	return call == SYSTEM_munlock ? machine_system_call(number, arguments)
				      : memory_call_own(number, arguments);
}

int64_t annex_map(uint64_t address, uint64_t size, uint64_t protection, uint64_t flags, int64_t file)
{
	const uint64_t arguments[6] = { address, size, protection, flags, (uint64_t)file };
	bool must_unlock = load(&home.settings.locks_future) &&
			   !(load(&home.settings.forbidden) & UNLOCKED_SYSTEM_CALLS);
	return must_unlock ? map_unlocked(make_call, NULL, arguments)
			   : make_call(NULL, SYSTEM_mmap, arguments);
}

/* Of the threads that map the same annex at once, the first to get here wins. */
static void *publish(struct annex *annex, int64_t mapped, uint64_t size)
{
	if (!is_failure(mapped)) {
		store(&annex->size, size);
		if (!swap_if(&annex->address, 0, (uint64_t)mapped))
			memory_call(munmap, (uint64_t)mapped, size);
	}
	return at_address(void, load(&annex->address));
}

void *annex_table(enum annex_kind kind, size_t size)
{
	struct annex *annex = &home.annexes[kind];
	if (load(&annex->address))
		return at_address(void, load(&annex->address));
	/* The kernel's own choice could be a range that the program has just unmapped, to map it anew. */
	uint64_t wish = (uintptr_t)(&home + 1) + (kind + 1) * TABLE_SPACING;
	int64_t mapped = annex_map(wish, size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
	/* A child must not find its parent's calls open, or its stacks taken. */
	if (!is_failure(mapped) && system_call(madvise, (uint64_t)mapped, size, MADV_WIPEONFORK)) {
		memory_call(munmap, (uint64_t)mapped, size);
		mapped = -ENOMEM;
	}
	return publish(annex, mapped, size);
}

static struct annex *claim_annex(uint64_t key)
{
	for (struct annex *annex = home.annexes + ANNEX_LANES; annex < home.annexes + ANNEX_LIMIT; annex++) {
		if (!load(&annex->key))
			swap_if(&annex->key, 0, key);
		if (load(&annex->key) == key)
			return annex;
	}
	return NULL;
}

/*
 * With no descriptor at hand, the file is reached through the page before the lane: mremap() of no bytes maps
 * it a second time, and for as far as it is asked.
 */
uint8_t *annex_lane(uint64_t channel, struct channel_geometry geometry, uint32_t number)
{
	const struct ledger_share *share = ledger.shares;
	while (share < ledger.shares + LEDGER_SHARES - 1 && share->address != channel)
		share++;
	if (share->size >= channel_size(geometry))
		return at_address(
			uint8_t,
			channel + channel_data_offset(geometry, channel_ring_index(geometry, number, 0)));
	uint64_t inode = load(&share->inode);
	uint64_t size = HOME_PAGE + ((uint64_t)geometry.cpu_count << geometry.ring_shift);
	uint64_t end = channel + share->size;
	for (uint32_t lane = 1; lane <= number; lane++) {
		struct annex *annex = inode ? claim_annex(annex_lane_key(inode, lane)) : NULL;
		if (!annex ||
		    (!load(&annex->address) &&
		     !publish(annex, memory_call(mremap, end - HOME_PAGE, 0, size, MREMAP_MAYMOVE), size)))
			return NULL;
		end = annex->address + size;
	}
	return at_address(uint8_t, end - size + HOME_PAGE);
}
