#include "analyze/report/cover.h"

#define FIRST_CAPACITY 4
#define LAST_CAPACITY 256

/*
 * Merges neighbouring stretches, except the newest. A call that has yet to end most likely began where a deep
 * stretch is followed by a shallower one, so those borders are kept. With `is_urgent`, every second border
 * goes, whatever it is.
 */
static void merge(struct cover *cover, bool is_urgent)
{
	struct stretch *all = cover->stretches.items;
	struct stretch *kept = all;
	for (size_t i = 1; i < cover->stretches.count; i++) {
		bool is_old = i < LAST_CAPACITY * 3 / 4;
		if (is_old && (is_urgent ? i % 2 : all[i].height >= kept->height)) {
			kept->end = all[i].end;
			kept->height = MAX(kept->height, all[i].height);
			kept->is_merged = true;
		} else {
			*++kept = all[i];
		}
	}
	cover->stretches.count = kept + 1 - all;
}

size_t cover_make_room(struct cover *cover)
{
	size_t capacity = cover->stretches.capacity;
	if (capacity < LAST_CAPACITY) {
		cover->stretches.capacity = MAX(FIRST_CAPACITY, 2 * capacity);
		cover->stretches.items =
			xresize(cover->stretches.items, cover->stretches.capacity, sizeof(struct stretch));
		return (cover->stretches.capacity - capacity) * sizeof(struct stretch);
	}
	merge(cover, false);
	if (cover->stretches.count > LAST_CAPACITY * 7 / 8)
		merge(cover, true);
	return 0;
}

uint64_t cover_total_at(struct cover *cover, int64_t time, bool *is_approximate)
{
	uint64_t total = cover->total;
	for (size_t i = cover->stretches.count; i-- && cover->stretches.items[i].end > time;) {
		struct stretch *stretch = &cover->stretches.items[i];
		if (stretch->is_merged && stretch->start < time) {
			double share =
				(double)(time - stretch->start) / (double)(stretch->end - stretch->start);
			stretch->end = time;
			*is_approximate = true;
			return stretch->before + (uint64_t)(share * (double)(total - stretch->before));
		}
		total = stretch->before;
	}
	return total;
}
