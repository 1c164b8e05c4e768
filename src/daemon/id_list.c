#include "daemon/id_list.h"

#include <string.h>

#include "base/sort.h"

void id_list_deinit(struct id_list *list)
{
	vec_deinit(&list->ids);
	list->is_limited = false;
}

/* Gives where the id is, or belongs. */
static bool find_id(const struct id_list *list, int64_t id, size_t *at)
{
	*at = count_below(list->ids.items, list->ids.count, sizeof(id), 0, (uint64_t)id);
	return *at < list->ids.count && list->ids.items[*at] == id;
}

bool id_list_add(struct id_list *list, int64_t id)
{
	size_t at;
	if (find_id(list, id, &at))
		return false;
	int64_t *ids = vec_reserve(&list->ids, 1);
	memmove(ids + at + 1, ids + at, (list->ids.count++ - at) * sizeof(id));
	ids[at] = id;
	list->is_limited = true;
	return true;
}

bool id_list_remove(struct id_list *list, int64_t id)
{
	size_t at;
	if (!find_id(list, id, &at))
		return false;
	memmove(list->ids.items + at, list->ids.items + at + 1, (--list->ids.count - at) * sizeof(id));
	return true;
}

void id_list_narrow(struct id_list *list, const struct id_list *other)
{
	if (!other->is_limited)
		return;
	struct id_list both = { .is_limited = true };
	vec_for_each(id, &other->ids) {
		size_t at;
		if (!list->is_limited || find_id(list, *id, &at))
			vec_push(&both.ids, *id);
	}
	id_list_deinit(list);
	*list = both;
}

bool id_list_equals(const struct id_list *list, const struct id_list *other)
{
	size_t count = list->ids.count;
	return list->is_limited == other->is_limited && count == other->ids.count &&
	       (!count || !memcmp(list->ids.items, other->ids.items, count * sizeof(int64_t)));
}
