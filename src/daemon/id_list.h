/* Sorted sets of process, user or group ids. */
#pragma once

#include "base/vec.h"

#define ID_LIMIT 65536

/* The ids are sorted and unique. A zeroed list is not limited: it stands for every id. */
struct id_list {
	VEC(int64_t) ids;
	bool is_limited;
};

void id_list_deinit(struct id_list *list);
/* Limits the list, if it was not. These two return whether they changed it. */
bool id_list_add(struct id_list *list, int64_t id);
bool id_list_remove(struct id_list *list, int64_t id);
/* Keeps only the ids that `other` allows too. */
void id_list_narrow(struct id_list *list, const struct id_list *other);
bool id_list_equals(const struct id_list *list, const struct id_list *other);
