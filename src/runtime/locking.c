/*
 * mlockall(), for the program's memory alone.
 *
 * The kernel would lock Sonde's too. Worse, it refuses MCL_CURRENT if the whole address space is larger than
 * RLIMIT_MEMLOCK, which the buffers alone are. Then the runtime makes the same test without Sonde's mappings,
 * and locks the program's one by one. It finds them with no descriptor and no /proc, by asking the kernel
 * about ranges and halving them.
 */
#include <linux/mman.h>
#include <linux/resource.h>

#include "runtime/runtime.h"

#define LOCKING_SYSTEM_CALLS (SYSTEM_BIT(mlockall) | SYSTEM_BIT(munlock) | SYSTEM_BIT(madvise))
#define WALKING_SYSTEM_CALLS                                                                       \
	(SYSTEM_BIT(mlock2) | SYSTEM_BIT(munlockall) | SYSTEM_BIT(msync) | SYSTEM_BIT(prlimit64) | \
	 SYSTEM_BIT(mmap))
/* Below vm.mmap_min_addr, a question is refused whatever is mapped. */
#define FIRST_PAGE 16
#define END_PAGE (MACHINE_ADDRESS_SPACE_END >> MACHINE_MIN_PAGE_SHIFT)

#define ADDRESS_AND_SIZE(pages) \
	(pages).first << MACHINE_MIN_PAGE_SHIFT, ((pages).end - (pages).first) << MACHINE_MIN_PAGE_SHIFT

enum {
	OWN_RANGES = 1, /* index 0 is the runtime itself */
	OWN_ARENAS = OWN_RANGES + LEDGER_RANGES,
	OWN_TABLES = OWN_ARENAS + LEDGER_ARENAS,
	OWN_LAZY = OWN_TABLES + LEDGER_ARENAS,
	OWN_COUNT = OWN_LAZY + LAZY_LIMIT,
};

/* The unwinding tables that lie before an arena. */
static struct pages arena_tables(size_t index)
{
	const struct frame_link *link = at_address(struct frame_link, load(&frame_root.runtime.link.next));
	for (; link && index; index--)
		link = at_address(struct frame_link, load(&link->next));
	if (!link)
		return (struct pages){ 0 };
	return pages_of(link->tables, at_address(struct frame_tables, link->tables)->start - link->tables);
}

/* One of Sonde's mappings, or no pages. */
static struct pages own_mapping(size_t index)
{
	if (index < OWN_RANGES)
		return pages_of((uintptr_t)&ledger, LEDGER_DISTANCE + RUNTIME_DATA_OFFSET + sizeof(runtime));
	if (index < OWN_ARENAS)
		return pages_of(ledger.ranges[index - OWN_RANGES].address,
				ledger.ranges[index - OWN_RANGES].size);
	if (index < OWN_TABLES)
		return pages_of(ledger.arenas[index - OWN_ARENAS].address,
				ledger.arenas[index - OWN_ARENAS].size);
	if (index < OWN_LAZY)
		return arena_tables(index - OWN_TABLES);
	const struct lazy_mapping *lazy = &runtime.lazy_mappings[index - OWN_LAZY];
	uint64_t address = load(&lazy->address);
	return pages_of(address, address ? lazy->size : 0);
}

/* With neither MAP_PRIVATE nor MAP_SHARED this maps nothing, but the kernel looks for an overlap first. */
static bool has_mapped_page(struct pages pages)
{
	return system_call(mmap, ADDRESS_AND_SIZE(pages), PROT_NONE, MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
			   -1) == -EEXIST;
}

static bool has_hole(struct pages pages)
{
	return system_call(msync, ADDRESS_AND_SIZE(pages), MS_ASYNC);
}

/* The first page from `first` on that makes `has` true, or END_PAGE. */
static uint64_t find_page(uint64_t first, bool (*has)(struct pages))
{
	struct pages left = { first, END_PAGE };
	if (first >= END_PAGE || !has(left))
		return END_PAGE;
	while (left.end - left.first > 1) {
		uint64_t middle = left.first + (left.end - left.first) / 2;
		if (has((struct pages){ left.first, middle }))
			left.end = middle;
		else
			left.first = middle;
	}
	return left.first;
}

/* The next run of the program's own pages from `first` on. It starts at END_PAGE if there is none. */
static struct pages next_run(uint64_t first)
{
	for (;;) {
		struct pages run = { find_page(first, has_mapped_page), 0 };
		if (run.first == END_PAGE)
			return run;
		run.end = find_page(run.first + 1, has_hole);
		first = 0;
		for (size_t i = 0; i < OWN_COUNT; i++) {
			struct pages own = own_mapping(i);
			if (!pages_overlap(own, run))
				continue;
			if (own.first <= run.first)
				first = own.end;
			else
				run.end = own.first;
		}
		if (!first)
			return run;
	}
}

static bool program_fits_limit(void)
{
	struct rlimit64 limit = { 0 };
	uint64_t count = 0;
	system_call(prlimit64, 0, RLIMIT_MEMLOCK, 0, (uintptr_t)&limit);
	for (struct pages run = next_run(FIRST_PAGE); run.first < END_PAGE; run = next_run(run.end))
		count += run.end - run.first;
	return count && count <= limit.rlim_cur >> MACHINE_MIN_PAGE_SHIFT;
}

/* mlock2() locks the whole run, but stops faulting pages in at one that it cannot read, such as a guard. */
static void lock_run(struct pages run, uint32_t flags)
{
	for (uint64_t count = run.end - run.first; run.first < run.end;) {
		struct pages part = { run.first, count < run.end - run.first ? run.first + count : run.end };
		bool is_done =
			!system_call(mlock2, ADDRESS_AND_SIZE(part), flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
		if (is_done || count == 1)
			run.first = part.end;
		count = is_done ? 2 * count : (count + 1) / 2;
	}
}

static bool lock_one_by_one(uint32_t flags)
{
	if ((load(&runtime.settings.forbidden) & WALKING_SYSTEM_CALLS) || !program_fits_limit())
		return false;
	/* MCL_FUTURE comes first, for what other threads map meanwhile. If not asked for, it must end. */
	if (flags & MCL_FUTURE ? system_call(mlockall, flags & ~MCL_CURRENT) : system_call(munlockall, 0))
		return false;
	for (struct pages run = next_run(FIRST_PAGE); run.first < END_PAGE; run = next_run(run.end))
		lock_run(run, flags);
	return true;
}

static void unlock_own(void)
{
	for (size_t i = 0; i < OWN_COUNT; i++) {
		struct pages own = own_mapping(i);
		if (!own.end)
			continue;
		system_call(munlock, ADDRESS_AND_SIZE(own));
		/* Shared pages keep their content, and leave the program's resident set. */
		if (i >= OWN_RANGES && i < OWN_ARENAS && ledger.ranges[i - OWN_RANGES].inode)
			system_call(madvise, ADDRESS_AND_SIZE(own), MADV_DONTNEED);
	}
}

bool locking_lock_all(uint32_t flags)
{
	if (flags & MCL_FUTURE)
		store(&runtime.settings.locks_future, true);
	if (!(flags & MCL_CURRENT) || (load(&runtime.settings.forbidden) & LOCKING_SYSTEM_CALLS))
		return false;
	int64_t result = system_call(mlockall, flags);
	if (result && result != -ENOMEM)
		return false;
	unlock_own();
	return !result || lock_one_by_one(flags);
}
