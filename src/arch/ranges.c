#include "arch/ranges.h"

#include "base/sort.h"

int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void addresses_sort(address_list *addresses)
{
	sort_by_number(addresses->items, addresses->count, sizeof(uint64_t), 0, NULL);
	vec_drop_repeats(addresses, compare_addresses);
}

uint64_t addresses_next(const address_list *addresses, uint64_t address)
{
	size_t below = COUNT_BELOW(addresses, address + 1);
	return below < addresses->count ? addresses->items[below] : UINT64_MAX;
}

void ranges_merge(range_list *ranges, bool joins_neighbours)
{
	size_t kept = 0;
	vec_sort_by(ranges, start, compare_addresses);
	vec_for_each(range, ranges) {
		struct code_range *last = kept ? &ranges->items[kept - 1] : NULL;
		if (last && (range->start < last->end || (joins_neighbours && range->start == last->end)))
			last->end = MAX(last->end, range->end);
		else
			ranges->items[kept++] = *range;
	}
	ranges->count = kept;
}

const struct code_range *ranges_at(const range_list *ranges, uint64_t address)
{
	size_t below = COUNT_BELOW(ranges, address + 1);
	return below && address < ranges->items[below - 1].end ? &ranges->items[below - 1] : NULL;
}

static int compare_links(const void *a, const void *b)
{
	const struct code_edge *first = a;
	const struct code_edge *second = b;
	return COMPARE(first->from, second->from) ?: COMPARE(first->to, second->to);
}

void edges_sort(edge_list *edges)
{
	vec_sort(edges, compare_links);
}

struct edge_span edges_from(const edge_list *edges, uint64_t start, uint64_t end)
{
	size_t first = COUNT_BELOW(edges, start);
	size_t count = COUNT_BELOW(edges, end) - first;
	return (struct edge_span){ count ? edges->items + first : NULL, count };
}
