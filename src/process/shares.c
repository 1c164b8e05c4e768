#include "process/shares.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/quantity.h"
#include "process/borrow.h"
#include "process/settle.h"
#include "runtime/system.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define UNMAP_ATTEMPTS 4

/* The errands change the ledger by themselves. */
static struct error *run_errand(struct target *target, enum errand errand, uint64_t first, uint64_t second,
				int64_t *result)
{
	TRY(borrow_errand(target, errand, (const uint64_t[3]){ first, second }, -1, result));
	return target_read(target, ledger_address(target) + offsetof(struct ledger, shares),
			   target->ledger.shares, sizeof(target->ledger.shares))
		       ? NULL
		       : error_new(ERROR_GONE, "process %d has exited", target->pid);
}

/* The same range serves again, so that the same probes give the same code. */
struct error *shares_reserve(struct target *target, size_t size, struct ledger_share **share)
{
	struct ledger *ledger = &target->ledger;
	for (*share = ledger->shares; *share < ledger->shares + ledger->share_count; ++*share) {
		if (!(*share)->inode && (*share)->size == size)
			return NULL;
	}
	for (uint32_t i = 0; i < ledger->share_count && size > sizeof(struct channel_header); i++) {
		int64_t result;
		*share = &ledger->shares[i];
		if ((*share)->inode || (*share)->size > sizeof(struct channel_header))
			continue;
		TRY(run_errand(target, ERRAND_WIDEN, i, size, &result));
		if (!result)
			return NULL;
	}
	if (ledger->share_count == LEDGER_SHARES)
		return error_new(ERROR_UNSUPPORTED,
				 "process %d has had buffers of too many sizes; use an earlier --buffer-size",
				 target->pid);
	uint64_t address = settle_distant_address(target, size);
	TRY(settle_map(target, &address, size, PROT_NONE, ANONYMOUS));
	*share = &ledger->shares[ledger->share_count++];
	**share = (struct ledger_share){ address, size, 0 };
	return NULL;
}

static struct error *cover(struct target *target, uint64_t address, uint64_t size)
{
	return settle_map(target, &address, size, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED);
}

static struct error *read_annexes(const struct target *target, struct annex annexes[ANNEX_LIMIT])
{
	return target_read(target, TARGET_HOME(target, annexes), annexes, ANNEX_LIMIT * sizeof(*annexes))
		       ? NULL
		       : error_new(ERROR_GONE, "process %d has exited", target->pid);
}

struct error *shares_release(struct target *target, struct ledger_share *share)
{
	struct annex annexes[ANNEX_LIMIT];
	if (!share->inode)
		return NULL;
	/* This comes first, since the lanes are mapped by way of it. */
	TRY(cover(target, share->address, share->size));
	TRY(read_annexes(target, annexes));
	for (size_t i = ANNEX_LANES; i < ANNEX_LIMIT; i++) {
		if (!annexes[i].address || !annex_is_lane_of(&annexes[i], share->inode))
			continue;
		TRY(cover(target, annexes[i].address, annexes[i].size));
		TRY(target_write(target, TARGET_HOME(target, annexes[i].key), &(uint64_t){ ANNEX_RETIRED },
				 sizeof(uint64_t)));
	}
	share->inode = 0;
	return ledger_save(target);
}

/* The program may have locked it while no Sonde was there. */
static struct error *wipe(struct target *target, uint64_t address, uint64_t size)
{
	int64_t result;
	TRY(BORROW_CALL(target, &result, madvise, address, size, MADV_DONTNEED));
	if (!result || (target->forbidden & SYSTEM_BIT(munlock)))
		return NULL;
	TRY(BORROW_CALL(target, &result, munlock, address, size));
	return BORROW_CALL(target, &result, madvise, address, size, MADV_DONTNEED);
}

struct error *shares_release_all(struct target *target)
{
	struct annex annexes[ANNEX_LIMIT];
	for (uint32_t i = 0; i < target->ledger.share_count; i++)
		TRY(shares_release(target, &target->ledger.shares[i]));
	TRY(wipe(target, TARGET_HOME(target, calls), sizeof(struct home) - offsetof(struct home, calls)));
	TRY(read_annexes(target, annexes));
	for (size_t i = ANNEX_CALLS; i < ANNEX_LANES; i++) {
		if (annexes[i].address)
			TRY(wipe(target, annexes[i].address, annexes[i].size));
	}
	return NULL;
}

struct unmapping {
	bool with_tables;
	int64_t result;
};

static struct error *unmap_alone(struct target *target, void *context)
{
	struct unmapping *unmapping = context;
	return run_errand(target, ERRAND_UNMAP, unmapping->with_tables, 0, &unmapping->result);
}

void shares_unmap_released(struct target *target, bool with_tables)
{
	struct unmapping unmapping = { with_tables, 0 };
	if (target->forbidden & (SYSTEM_BIT(munmap) | SYSTEM_BIT(rt_sigprocmask)))
		return;
	for (unsigned attempt = 1; !error_drop(borrow_alone(target, unmap_alone, &unmapping)) &&
				   unmapping.result && attempt < UNMAP_ATTEMPTS;
	     attempt++)
		sleep_for(MILLISECOND << 2 * (attempt - 1));
}
