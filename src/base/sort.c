#include "base/sort.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

#define DIGIT_BITS 11
#define DIGITS (1U << DIGIT_BITS)

struct place {
	uint64_t key;
	size_t index;
};

static void sort_by_digit(const struct place *from, struct place *to, size_t count, unsigned shift)
{
	size_t starts[DIGITS + 1] = { 0 };
	for (size_t i = 0; i < count; i++)
		starts[(from[i].key >> shift) % DIGITS + 1]++;
	for (size_t digit = 1; digit < DIGITS; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void sort_by_number(void *items, size_t count, size_t size, size_t offset,
		    int (*compare)(const void *, const void *))
{
	if (count < 2)
		return;
	scoped_free struct place *both = xalloc(2 * count, sizeof(*both));
	scoped_free char *copy = memcpy(xresize(NULL, count, size), items, count * size);
	struct place *places = both;
	uint64_t differing = 0;
	for (size_t i = 0; i < count; i++) {
		memcpy(&places[i].key, copy + i * size + offset, sizeof(uint64_t));
		places[i].index = i;
		differing |= places[i].key ^ places[0].key;
	}
	for (unsigned shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
		struct place *other = places == both ? both + count : both;
		sort_by_digit(places, other, count, shift);
		places = other;
	}
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first; end < count && places[end].key == places[first].key; end++)
			memcpy((char *)items + end * size, copy + places[end].index * size, size);
		if (compare && end - first > 1)
			qsort((char *)items + first * size, end - first, size, compare);
	}
}

size_t count_below(const void *items, size_t count, size_t size, size_t offset, uint64_t number)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (*(const uint64_t *)((const char *)items + middle * size + offset) < number)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}
