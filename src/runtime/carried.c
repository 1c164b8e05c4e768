/* Keeps the values of a call's entry until its exit, in blocks of three sizes. Each size has a small lazy
 * mapping, and a large one for when that is full. */
#include "runtime/runtime.h"

#define SEARCHED 32
#define FEW_SIZE ((size_t)256 << 10)
#define MORE_SIZE ((size_t)8 << 20)
/* A backtrace takes a block of the middle size, and a deep recursion holds one for each call. */
#define MORE_BACKTRACES_SIZE ((size_t)32 << 20)

static size_t block_size(unsigned class)
{
	return class == 0 ? 256 : class == 1 ? 2048 : sizeof(struct carried) + EVENT_SIZE_LIMIT;
}

/* With `evicts`, takes a block from a call that may have been unwound. */
static struct carried *search(unsigned class, bool is_large, bool evicts, uint32_t slot)
{
	size_t size = !is_large ? FEW_SIZE : class == 1 ? MORE_BACKTRACES_SIZE : MORE_SIZE;
	uint8_t *blocks = lazy_table((is_large ? LAZY_MORE_CARRIED : LAZY_FEW_CARRIED) + class, size);
	uint32_t count = (uint32_t)size / (uint32_t)block_size(class);
	/* The blocks next to the first choice are the first choices of the neighbouring frames. */
	uint32_t stride = count / SEARCHED + 1;
	for (uint32_t i = 0; blocks && i < SEARCHED; i++) {
		struct carried *block = (void *)(blocks + (slot + i * stride) % count * block_size(class));
		uint32_t owner = load(&block->owner);
		if (owner && evicts)
			calls_evict(owner - 1);
		if (!load(&block->owner) && swap_if(&block->owner, 0, slot + 1))
			return block;
	}
	return NULL;
}

static struct carried *claim_block(uint32_t slot, size_t size)
{
	unsigned class = 0;
	while (sizeof(struct carried) + size > block_size(class))
		class ++;
	struct carried *block = search(class, false, false, slot);
	if (!block)
		block = search(class, true, false, slot);
	return block ? block
		     : search(class, load(&runtime.lazy_mappings[LAZY_MORE_CARRIED + class].address), true,
			      slot);
}

void carried_prepare(void)
{
	for (unsigned class = 0; class < CARRIED_CLASSES; class ++)
		lazy_table(LAZY_FEW_CARRIED + class, FEW_SIZE);
}

struct carried *carried_fetch(struct hit *hit, const struct hook_call *call, uint32_t slot)
{
	struct scratch scratch;
	scratch_take(&scratch, call->carried.max_size);
	struct eval_output output = { .bytes = scratch.bytes };
	struct carried *block = NULL;
	if (scratch.bytes && hit_evaluate(hit, call->carried.ops, &output) == VALUE_OK)
		block = claim_block(slot, output.size);
	if (block) {
		block->size = (uint32_t)output.size;
		__builtin_memcpy(block->bytes, scratch.bytes, output.size);
		const struct hook_array *kept = hook_part(hit->hook, call->kept.offset);
		for (uint32_t i = 0; i < call->kept.count; i++) {
			block->kept.statuses[i] = hit_evaluate(hit, kept[i], &output);
			block->kept.values[i] = output.result;
		}
	}
	scratch_give_back(&scratch);
	return block;
}
