/* Growable arrays: `VEC(struct site) sites = { 0 };`. Pushing may move the items. */
#pragma once

#include "base/memory.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

static inline void *vec_grown(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	if (items && needed <= *capacity)
		return items;
	*capacity = MAX(needed, *capacity * 2 + 4);
	return xresize(items, *capacity, item_size);
}

/* Makes room for `extra` more items. */
#define vec_reserve(vec, extra)                                                           \
	((vec)->items = vec_grown((vec)->items, &(vec)->capacity, (vec)->count + (extra), \
				  sizeof(__typeof__(*(vec)->items))))

#define vec_push(vec, ...)                                        \
	do {                                                      \
		__typeof__(*(vec)->items) pushed = (__VA_ARGS__); \
		vec_reserve(vec, 1);                              \
		(vec)->items[(vec)->count++] = pushed;            \
	} while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* `item` points at each item in turn. */
#define vec_for_each(item, vec)                                                                              \
	for (__typeof__(*(vec)->items) *item = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; \
	     (item)++)

/* Removes each `item` that meets the condition, which may compare it with `item - 1`. Order is kept. */
#define vec_remove_if(item, vec, condition)                           \
	do {                                                          \
		size_t kept_count = 0;                                \
		vec_for_each(item, vec) {                             \
			if (!(condition))                             \
				(vec)->items[kept_count++] = *(item); \
		}                                                     \
		(vec)->count = kept_count;                            \
	} while (0)

#define vec_sort(vec, compare)                                                                         \
	do {                                                                                           \
		if ((vec)->count > 1)                                                                  \
			qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare); \
	} while (0)

/* Removes each item that `compare` finds equal to the one before it. */
#define vec_drop_repeats(vec, compare) \
	vec_remove_if(each, vec, each > (vec)->items && !compare(each - 1, each))

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define vec_deinit(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* Frees the array, not what its items own: `items` comes first in every VEC. */
#define scoped_vec scoped_free
