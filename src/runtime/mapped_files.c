/* A page of a mapped file faults if somebody truncates the file, so it is never read directly. These lists
 * say which pages those are. They may include too many, but never too few. */
#include "runtime/runtime.h"

#define HUGE_PAGES ((uint64_t)1 << 9)

static struct pages pages_in(uint64_t range)
{
	uint64_t first = range >> FILE_RANGE_LENGTH_BITS;
	return (struct pages){ first, first + (range & ((1U << FILE_RANGE_LENGTH_BITS) - 1)) };
}

/* The kernel rounds the length of a mapping of huge pages up, and nothing in the call need show that. */
static struct pages at_most(struct pages pages)
{
	for (uint64_t unit = HUGE_PAGES; unit <= HUGE_PAGES * HUGE_PAGES; unit *= HUGE_PAGES) {
		if (pages.first % unit == 0)
			pages.end = (pages.end + unit - 1) / unit * unit;
	}
	return pages;
}

static size_t count_of(const struct file_ranges *list)
{
	uint64_t count = load(&list->count);
	return count < FILE_RANGE_LIMIT ? count : FILE_RANGE_LIMIT;
}

static bool overlaps(const struct file_ranges *list, struct pages pages)
{
	for (size_t i = 0; i < count_of(list); i++) {
		if (pages_overlap(pages, pages_in(load(&list->ranges[i]))))
			return true;
	}
	return false;
}

bool files_overlap(struct pages pages)
{
	if (overlaps(&runtime.readable.known, pages) || overlaps(&runtime.readable.loaded, pages))
		return true;
	for (size_t i = 0; i < count_of(&runtime.readable.added); i++) {
		if (pages_overlap(pages, at_most(pages_in(load(&runtime.readable.added.ranges[i])))))
			return true;
	}
	return false;
}

void files_add(struct pages pages, bool is_object)
{
	struct file_ranges *list = is_object ? &runtime.readable.loaded : &runtime.readable.added;
	uint64_t range = file_range(pages.first, pages.end - pages.first);
	for (uint64_t i = 0; range && i < FILE_RANGE_LIMIT; i++) {
		if (load(&list->ranges[i]) || !swap_if(&list->ranges[i], 0, range))
			continue;
		for (uint64_t count; (count = load(&list->count)) <= i;)
			swap_if(&list->count, count, i + 1);
		return;
	}
	readable_disable(FALLBACK(TOO_MANY_FILES));
}

static bool remove_from(struct file_ranges *list, struct pages pages)
{
	bool has_removed = false;
	for (size_t i = 0; i < count_of(list); i++) {
		uint64_t range = load(&list->ranges[i]);
		struct pages left = pages_in(range);
		if (!pages_overlap(left, pages) || (pages.first > left.first && pages.end < left.end))
			continue;
		if (pages.first <= left.first)
			left.first = pages.end;
		else
			left.end = pages.first;
		has_removed |=
			swap_if(&list->ranges[i], range,
				left.first < left.end ? file_range(left.first, left.end - left.first) : 0);
	}
	return has_removed;
}

bool files_remove(struct pages pages)
{
	bool was_known = remove_from(&runtime.readable.known, pages);
	bool was_loaded = remove_from(&runtime.readable.loaded, pages);
	return remove_from(&runtime.readable.added, pages) || was_known || was_loaded;
}
