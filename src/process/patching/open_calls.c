#include "process/patching/open_calls.h"

#include <fcntl.h>

#include "runtime/hook.h"

#define CALLS_IN_A_PAGE (machine_page_size() / sizeof(struct call))
/* Of an entry in /proc/PID/pagemap. */
#define PRESENT_OR_SWAPPED ((uint64_t)3 << 62)

static struct error *forget_in_page(const struct target *target, uint64_t page, const struct map *kept_sites)
{
	scoped_free struct call *calls = xalloc(CALLS_IN_A_PAGE, sizeof(*calls));
	if (!target_read(target, page, calls, machine_page_size()))
		return NULL;
	for (size_t i = 0; i < CALLS_IN_A_PAGE; i++) {
		uint64_t site = 0;
		if ((calls[i].state & CALL_PHASE_MASK) == CALL_FREE || !calls[i].hook ||
		    (target_read(target, calls[i].hook + offsetof(struct hook, site), &site, sizeof(site)) &&
		     map_get(kept_sites, site)))
			continue;
		/* The runtime frees a call with no hook, silently, when it next finds it. */
		TRY(target_write(target, page + i * sizeof(struct call) + offsetof(struct call, hook),
				 &(uint64_t){ 0 }, sizeof(uint64_t)));
	}
	return NULL;
}

static struct error *forget_in_table(const struct target *target, uint64_t table, size_t page_count,
				     const struct map *kept_sites)
{
	scoped_free char *path = xformat("/proc/%d/pagemap", target->tid);
	scoped_close int pagemap = open(path, O_RDONLY | O_CLOEXEC);
	scoped_free uint64_t *pages = xalloc(page_count, sizeof(*pages));
	/* Few of the table's pages have ever been touched. */
	bool is_mapped = pread(pagemap, pages, page_count * sizeof(*pages),
			       (off_t)(table / machine_page_size() * sizeof(*pages))) ==
			 (ssize_t)(page_count * sizeof(*pages));
	for (size_t i = 0; i < page_count; i++) {
		if (!is_mapped || (pages[i] & PRESENT_OR_SWAPPED))
			TRY(forget_in_page(target, table + i * machine_page_size(), kept_sites));
	}
	return NULL;
}

struct error *open_calls_forget(const struct target *target, const struct map *kept_sites)
{
	uint64_t more = 0;
	TARGET_GET(target, lazy_mappings[LAZY_CALLS].address, &more);
	TRY(forget_in_table(target, TARGET_DATA(target, calls), CALL_SLOT_COUNT / CALLS_IN_A_PAGE,
			    kept_sites));
	return more ? forget_in_table(target, more, (1U << MORE_CALL_SLOT_BITS) / CALLS_IN_A_PAGE, kept_sites)
		    : NULL;
}
