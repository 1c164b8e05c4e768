/* Memory in which a hit puts its event together. There is no malloc() here and little stack, so all but small
 * events claim a block from a fixed pool. */
#include <linux/mman.h>

#include "runtime/runtime.h"

#define FEW_LARGE 4

static bool claim(struct scratch *scratch, uint32_t index)
{
	uint32_t *taken = runtime.identity.scratch_taken[index];
	if (!load(taken) && swap_if(taken, 0, 1))
		scratch->taken = taken;
	return scratch->taken;
}

static uint8_t *large_block(uint32_t index)
{
	bool is_of_few = index < FEW_LARGE;
	uint8_t *blocks = is_of_few ? lazy_table(LAZY_FEW_SCRATCH, FEW_LARGE * (size_t)SCRATCH_LARGE)
				    : lazy_table(LAZY_MORE_SCRATCH,
						 (SCRATCH_COUNT - FEW_LARGE) * (size_t)SCRATCH_LARGE);
	return blocks ? blocks + (is_of_few ? index : index - FEW_LARGE) * (size_t)SCRATCH_LARGE : NULL;
}

static uint8_t *take_block(struct scratch *scratch, size_t size)
{
	bool is_small = SCRATCH_HEADROOM + size + SCRATCH_TAILROOM <= SCRATCH_SMALL;
	/* Threads begin at different blocks, unless that would map more of them. */
	bool has_all = is_small || load(&runtime.lazy_mappings[LAZY_MORE_SCRATCH].address);
	uint32_t first = has_all ? (uint32_t)((uintptr_t)scratch >> 14) * CALL_STACK_SPREAD >> 16 : 0;
	for (uint32_t i = 0; i < SCRATCH_COUNT; i++) {
		uint32_t index = (first + i) % SCRATCH_COUNT;
		if (claim(scratch, index))
			return is_small ? runtime.scratch[index] : large_block(index);
	}
	/* All are held by threads that were preempted, or that never came back from a signal handler. */
	int64_t mapped = is_forbidden(munmap) ? -ENOSYS
					      : system_call(mmap, 0, SCRATCH_LARGE, PROT_READ | PROT_WRITE,
							    MAP_PRIVATE | MAP_ANONYMOUS, -1);
	scratch->is_mapped = !is_failure(mapped);
	return scratch->is_mapped ? at_address(uint8_t, mapped) : NULL;
}

void scratch_take(struct scratch *scratch, size_t size)
{
	scratch->taken = NULL;
	scratch->is_mapped = false;
	uint8_t *block = size <= SCRATCH_ON_STACK ? scratch->on_stack : take_block(scratch, size);
	scratch->bytes = block ? block + SCRATCH_HEADROOM : NULL;
}

void scratch_give_back(struct scratch *scratch)
{
	if (scratch->taken)
		store(scratch->taken, 0);
	if (scratch->is_mapped)
		memory_call(munmap, (uintptr_t)scratch->bytes - SCRATCH_HEADROOM, SCRATCH_LARGE);
}

void scratch_prepare(void)
{
	large_block(0);
}
