/*
 * Memory that few recordings need is mapped by the hit that first needs it, so that a process pays in address
 * space only for what its probes use. If the mapping fails, the hit is counted as lost. Generated code
 * touches these *lazy mappings* only where a stop aborts it (walk_tables.h), so Sonde can unmap them whenever
 * no thread is in the runtime.
 */
#include <linux/mman.h>

#include "runtime/runtime.h"
#include "runtime/unlocked.h"

#define TABLE_SPACING ((uint64_t)32 << 20) /* more than nearly all take */

static int64_t make_call(void *unused, enum system_call call, const uint64_t arguments[6])
{
	(void)unused;
	uint32_t number = system_call_number(call);
	if (load(&runtime.settings.forbidden) >> call & 1)
		return -ENOSYS;
	return call == SYSTEM_munlock ? machine_system_call(number, arguments)
				      : memory_call_own(number, arguments);
}

int64_t runtime_mmap(uint64_t address, uint64_t size, uint64_t protection, uint64_t flags, int64_t file)
{
	const uint64_t arguments[6] = { address, size, protection, flags, (uint64_t)file };
	bool must_unlock = load(&runtime.settings.locks_future) &&
			   !(load(&runtime.settings.forbidden) & UNLOCKED_SYSTEM_CALLS);
	return must_unlock ? map_unlocked(make_call, NULL, arguments)
			   : make_call(NULL, SYSTEM_mmap, arguments);
}

/* If several threads map the same table at once, the first to get here wins and the others unmap theirs. */
static void *publish(struct lazy_mapping *lazy, int64_t mapped, uint64_t size)
{
	if (!is_failure(mapped)) {
		store(&lazy->size, size);
		if (!swap_if(&lazy->address, 0, (uint64_t)mapped))
			memory_call(munmap, (uint64_t)mapped, size);
	}
	return at_address(void, load(&lazy->address));
}

static int64_t map_table(enum lazy_kind kind, size_t size)
{
	/* The kernel's own choice could be a range that the program has just unmapped, to map it anew. */
	uint64_t wish = (uintptr_t)(&runtime + 1) + (kind + 1) * TABLE_SPACING;
	return runtime_mmap(wish, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
			    -1);
}

int64_t lazy_map_inherited(enum lazy_kind kind, size_t size)
{
	return (int64_t)(uintptr_t)publish(&runtime.lazy_mappings[kind], map_table(kind, size), size);
}

void *lazy_table(enum lazy_kind kind, size_t size)
{
	struct lazy_mapping *lazy = &runtime.lazy_mappings[kind];
	if (load(&lazy->address))
		return at_address(void, load(&lazy->address));
	int64_t mapped = map_table(kind, size);
	/* A child must not find its parent's calls open, or its stacks taken. */
	if (!is_failure(mapped) && system_call(madvise, (uint64_t)mapped, size, MADV_WIPEONFORK)) {
		memory_call(munmap, (uint64_t)mapped, size);
		mapped = -ENOMEM;
	}
	return publish(lazy, mapped, size);
}

static struct lazy_mapping *claim_entry(uint64_t key)
{
	for (struct lazy_mapping *lazy = runtime.lazy_mappings + LAZY_LANES;
	     lazy < runtime.lazy_mappings + LAZY_LIMIT; lazy++) {
		if (!load(&lazy->key))
			swap_if(&lazy->key, 0, key);
		if (load(&lazy->key) == key)
			return lazy;
	}
	return NULL;
}

/* The process has no descriptor for the buffers. But mremap() with an old size of 0 maps a shared file a
 * second time, for any length. So a lane is mapped by way of the page that comes before it in the file. */
uint8_t *lazy_lane(uint64_t channel, struct channel_geometry geometry, uint32_t number)
{
	const struct shared_range *range = ledger.ranges;
	while (range < ledger.ranges + LEDGER_RANGES - 1 && range->address != channel)
		range++;
	if (range->size >= channel_size(geometry))
		return at_address(
			uint8_t,
			channel + channel_data_offset(geometry, channel_ring_index(geometry, number, 0)));
	uint64_t inode = load(&range->inode);
	uint64_t size = MACHINE_MAX_PAGE + ((uint64_t)geometry.cpu_count << geometry.ring_shift);
	uint64_t end = channel + range->size;
	for (uint32_t lane = 1; lane <= number; lane++) {
		struct lazy_mapping *lazy = inode ? claim_entry(lazy_lane_key(inode, lane)) : NULL;
		if (!lazy ||
		    (!load(&lazy->address) &&
		     !publish(lazy, memory_call(mremap, end - MACHINE_MAX_PAGE, 0, size, MREMAP_MAYMOVE),
			      size)))
			return NULL;
		end = lazy->address + size;
	}
	return at_address(uint8_t, end - size + MACHINE_MAX_PAGE);
}
