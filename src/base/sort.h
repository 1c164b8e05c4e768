/* Sorts lists by a 64-bit member, several times as fast as qsort() for long ones, and searches them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `compare` is called only for items in which that member is equal. If it is NULL, those keep their order. */
void sort_by_number(void *items, size_t count, size_t size, size_t offset,
		    int (*compare)(const void *, const void *));

#define vec_sort_by(vec, member, compare)                                             \
	sort_by_number((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), \
		       offsetof(__typeof__(*(vec)->items), member), compare)

/* Returns how many of the sorted items have a member below `number`, which is also the index of the next. */
size_t count_below(const void *items, size_t count, size_t size, size_t offset, uint64_t number);

#define vec_count_below(vec, member, number)                           \
	count_below((vec)->items, (vec)->count, sizeof(*(vec)->items), \
		    offsetof(__typeof__(*(vec)->items), member), number)
