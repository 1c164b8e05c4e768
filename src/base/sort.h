/* Sorts long lists by a 64-bit member, several times as fast as qsort(). */
#pragma once

#include <stddef.h>

/* `compare` must order by that member first. It is called only for items in which the member is equal. */
void sort_by_number(void *items, size_t count, size_t size, size_t offset,
		    int (*compare)(const void *, const void *));

#define vec_sort_by(vec, member, compare)                                             \
	sort_by_number((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), \
		       offsetof(__typeof__(*(vec)->items), member), compare)
