/*
 * Parses the pages of the kernel's ring buffer, whose layout is in events/header_page and header_event.
 * libtraceevent's kbuffer parses them too, but believes every length that it finds.
 */
#include "kernel/pages.h"

#include <errno.h>

#define PAGE_SIZE_MASK ((1U << 27) - 1)
#define PAGE_FOLLOWS_GAP (1U << 31)
#define LOOKAHEAD_LIMIT 64 /* pages */

/* An entry begins with 5 bits of type and 27 of time. The types that are not named give a record's words. */
#define TYPE_BITS 5
#define DELTA_BITS 27
#define STAMP_BITS (DELTA_BITS + 32)
#define WORD sizeof(uint32_t)

enum entry_type {
	ENTRY_LONG_RECORD,
	ENTRY_PADDING = 29,
	ENTRY_LONG_DELTA,
	ENTRY_TIME_STAMP,
};

void kernel_pages_init(struct kernel_pages *pages)
{
	*pages = (struct kernel_pages){ .descriptor = -1,
					.statistics = -1,
					.page = xalloc((size_t)getpagesize(), 1) };
}

struct error *kernel_pages_open(struct kernel_instance *instance, uint32_t cpu, struct kernel_pages *pages)
{
	scoped_free char *records = xformat("per_cpu/cpu%u/trace_pipe_raw", cpu);
	scoped_free char *statistics = xformat("per_cpu/cpu%u/stats", cpu);
	kernel_pages_init(pages);
	TRY(kernel_instance_open(instance, records, &pages->descriptor));
	return kernel_instance_open(instance, statistics, &pages->statistics);
}

void kernel_pages_close(struct kernel_pages *pages)
{
	scoped_close_at(&pages->descriptor);
	scoped_close_at(&pages->statistics);
	vec_for_each(page, &pages->later)
		free((void *)page->at);
	vec_deinit(&pages->later);
	free(pages->page);
}

static size_t read_page(const struct kernel_pages *pages, uint8_t *to)
{
	ssize_t size = TEMP_FAILURE_RETRY(read(pages->descriptor, to, (size_t)getpagesize()));
	return (size_t)MAX(size, 0);
}

/* Returns the page's entries. */
static struct cursor open_page(struct cursor page, uint64_t *time, bool *follows_gap)
{
	*time = cursor_unsigned(&page, sizeof(uint64_t));
	uint64_t commit = cursor_unsigned(&page, sizeof(uint64_t));
	*follows_gap |= (commit & PAGE_FOLLOWS_GAP) != 0;
	return cursor_over(page.at, MIN(commit & PAGE_SIZE_MASK, cursor_left(&page)));
}

static bool load_page(struct kernel_pages *pages)
{
	struct cursor *later = pages->later.items;
	size_t size = pages->later.count ? cursor_left(later) : read_page(pages, pages->page);
	if (pages->later.count) {
		free(pages->page);
		pages->page = (uint8_t *)later->at;
		memmove(later, later + 1, --pages->later.count * sizeof(*later));
	}
	if (size)
		pages->rest = open_page(cursor_over(pages->page, size), &pages->time, &pages->follows_gap);
	return size;
}

/* Reads one entry, and returns it if it is a record. A length that cannot be right ends the page. */
static struct kernel_record read_entry(struct cursor *rest, uint64_t *time)
{
	uint64_t header = cursor_unsigned(rest, WORD);
	uint64_t type = header % (1 << TYPE_BITS);
	uint64_t delta = header >> TYPE_BITS;
	if (type == ENTRY_LONG_DELTA || type == ENTRY_TIME_STAMP) {
		delta |= cursor_unsigned(rest, WORD) << DELTA_BITS;
		*time = delta + (type == ENTRY_LONG_DELTA ? *time : *time >> STAMP_BITS << STAMP_BITS);
		return (struct kernel_record){ 0 };
	}
	*time += delta;
	size_t size = type * WORD;
	/* Such a length counts its own word. Padding with no time fills the rest of the page. */
	if (type == ENTRY_LONG_RECORD || type == ENTRY_PADDING)
		size = type == ENTRY_PADDING && !delta ? cursor_left(rest)
						       : cursor_unsigned(rest, WORD) - WORD;
	const uint8_t *bytes = cursor_take(rest, size);
	return (struct kernel_record){ type == ENTRY_PADDING || size < WORD ? NULL : bytes, size };
}

static bool find_in_page(struct kernel_pages *pages)
{
	pages->record.bytes = NULL;
	while (!pages->record.bytes && cursor_left(&pages->rest))
		pages->record = read_entry(&pages->rest, &pages->time);
	return pages->record.bytes;
}

void kernel_pages_next(struct kernel_pages *pages)
{
	bool is_found = find_in_page(pages);
	pages->begins_page = !is_found;
	pages->follows_gap = false;
	while (!is_found && load_page(pages))
		is_found = find_in_page(pages);
	if (!is_found)
		pages->time = UINT64_MAX;
}

static bool read_later_page(struct kernel_pages *pages)
{
	scoped_free uint8_t *page = xresize(NULL, (size_t)getpagesize(), 1);
	size_t size = read_page(pages, page);
	if (size)
		vec_push(&pages->later, cursor_over(take(page), size));
	return size;
}

bool kernel_pages_look_ahead(struct kernel_pages *pages, struct kernel_lookahead *ahead)
{
	uint64_t time = 0;
	for (ahead->record.bytes = NULL; !ahead->record.bytes && !ahead->is_blocked;) {
		if (cursor_left(&ahead->rest))
			ahead->record = read_entry(&ahead->rest, &time);
		else if (ahead->page_count == LOOKAHEAD_LIMIT)
			ahead->is_blocked = true;
		else if (ahead->page_count < pages->later.count || read_later_page(pages))
			ahead->rest =
				open_page(pages->later.items[ahead->page_count++], &time, &ahead->is_blocked);
		else
			break;
	}
	return ahead->record.bytes;
}

uint64_t kernel_pages_lost(const struct kernel_pages *pages)
{
	static const char *const counts[] = { "\noverrun:", "\ncommit overrun:", "\ndropped events:" };
	char text[512] = { 0 };
	uint64_t lost = 0;
	if (pread(pages->statistics, text, sizeof(text) - 1, 0) <= 0)
		return 0;
	for (size_t i = 0; i < COUNT_OF(counts); i++) {
		const char *line = strstr(text, counts[i]);
		lost += line ? strtoull(line + strlen(counts[i]), NULL, 10) : 0;
	}
	return lost;
}
