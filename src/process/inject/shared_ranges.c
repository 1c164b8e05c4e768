#include "process/inject/shared_ranges.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/quantity.h"
#include "process/ptrace/ledger.h"
#include "process/ptrace/remote_map.h"
#include "runtime/system.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define UNMAP_ATTEMPTS 4

/* These remote functions change the ledger's ranges, so Sonde's copy is read again. */
static struct error *call_and_reload(struct target *target, enum remote_function function, uint64_t first,
				     uint64_t second, int64_t *result)
{
	TRY(remote_call(target, function, (const uint64_t[3]){ first, second }, -1, result));
	return target_read(target, ledger_address(target) + offsetof(struct ledger, ranges),
			   target->ledger.ranges, sizeof(target->ledger.ranges))
		       ? NULL
		       : procfs_gone(target->pid);
}

/* A free range is used again, so that the same probes give the same code, which is then there already. */
struct error *shared_range_reserve(struct target *target, size_t size, struct shared_range **range)
{
	struct ledger *ledger = &target->ledger;
	for (*range = ledger->ranges; *range < ledger->ranges + ledger->range_count; ++*range) {
		if (!(*range)->inode && (*range)->size == size)
			return NULL;
	}
	for (uint32_t i = 0; i < ledger->range_count && size > sizeof(struct channel_header); i++) {
		int64_t result;
		*range = &ledger->ranges[i];
		if ((*range)->inode || (*range)->size > sizeof(struct channel_header))
			continue;
		TRY(call_and_reload(target, REMOTE_WIDEN, i, size, &result));
		if (!result)
			return NULL;
	}
	if (ledger->range_count == LEDGER_RANGES)
		return error_new(ERROR_UNSUPPORTED,
				 "process %d has had buffers of too many sizes; use an earlier --buffer-size",
				 target->pid);
	uint64_t address = remote_distant_address(target, size);
	TRY(remote_map(target, &address, size, PROT_NONE, ANONYMOUS));
	*range = &ledger->ranges[ledger->range_count++];
	**range = (struct shared_range){ address, size, 0 };
	return NULL;
}

static struct error *cover(struct target *target, uint64_t address, uint64_t size)
{
	return remote_map(target, &address, size, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED);
}

static struct error *read_lazy_mappings(const struct target *target,
					struct lazy_mapping lazy_mappings[LAZY_LIMIT])
{
	return target_read(target, TARGET_DATA(target, lazy_mappings), lazy_mappings,
			   LAZY_LIMIT * sizeof(*lazy_mappings))
		       ? NULL
		       : procfs_gone(target->pid);
}

struct error *shared_range_release(struct target *target, struct shared_range *range)
{
	struct lazy_mapping lazy_mappings[LAZY_LIMIT];
	if (!range->inode)
		return NULL;
	/* The main range is covered first, since the runtime maps further lanes by way of it. */
	TRY(cover(target, range->address, range->size));
	TRY(read_lazy_mappings(target, lazy_mappings));
	for (size_t i = LAZY_LANES; i < LAZY_LIMIT; i++) {
		if (!lazy_mappings[i].address || !lazy_is_lane_of(&lazy_mappings[i], range->inode))
			continue;
		TRY(cover(target, lazy_mappings[i].address, lazy_mappings[i].size));
		TRY(TARGET_SET(target, lazy_mappings[i].key, &(uint64_t){ LAZY_RETIRED }));
	}
	range->inode = 0;
	return ledger_save(target);
}

/* Zeroes a range. MADV_DONTNEED fails if the program has locked it while no Sonde was there. */
static struct error *wipe(struct target *target, uint64_t address, uint64_t size)
{
	int64_t result;
	TRY(REMOTE_SYSCALL(target, &result, madvise, address, size, MADV_DONTNEED));
	if (!result || (target->forbidden & SYSTEM_BIT(munlock)))
		return NULL;
	TRY(REMOTE_SYSCALL(target, &result, munlock, address, size));
	return REMOTE_SYSCALL(target, &result, madvise, address, size, MADV_DONTNEED);
}

struct error *shared_ranges_release_all(struct target *target)
{
	struct lazy_mapping lazy_mappings[LAZY_LIMIT];
	for (uint32_t i = 0; i < target->ledger.range_count; i++)
		TRY(shared_range_release(target, &target->ledger.ranges[i]));
	TRY(wipe(target, TARGET_DATA(target, calls),
		 sizeof(struct runtime_data) - offsetof(struct runtime_data, calls)));
	/* A thread may be between the two hooks around a fork, and the calls that it hands down name hooks.
	 */
	static const struct inherited_call none[INHERITED_LIMIT];
	TRY(TARGET_SET(target, inherited, &none));
	TRY(read_lazy_mappings(target, lazy_mappings));
	for (size_t i = LAZY_CALLS; i < LAZY_LANES; i++) {
		if (lazy_mappings[i].address)
			TRY(wipe(target, lazy_mappings[i].address, lazy_mappings[i].size));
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
	return call_and_reload(target, REMOTE_UNMAP, unmapping->with_tables, 0, &unmapping->result);
}

void shared_ranges_unmap_released(struct target *target, bool with_tables)
{
	struct unmapping unmapping = { with_tables, 0 };
	if (target->forbidden & (SYSTEM_BIT(munmap) | SYSTEM_BIT(rt_sigprocmask)))
		return;
	for (unsigned attempt = 1; !error_drop(remote_run_alone(target, unmap_alone, &unmapping)) &&
				   unmapping.result && attempt < UNMAP_ATTEMPTS;
	     attempt++)
		sleep_for(MILLISECOND << 2 * (attempt - 1));
}
