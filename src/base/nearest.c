#include "base/nearest.h"

#include <ctype.h>
#include <string.h>

#include "base/buffer.h"

/* Only this much of each name is compared. */
#define COMPARED 96

/* Counts the edits that turn one name into the other. Swapping neighbours is one edit; case is ignored. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_length = strnlen(a, COMPARED);
	size_t b_length = strnlen(b, COMPARED);
	uint8_t cost[COMPARED + 1][COMPARED + 1];
	for (size_t j = 0; j <= b_length; j++)
		cost[0][j] = (uint8_t)j;
	for (size_t i = 1; i <= a_length; i++) {
		cost[i][0] = (uint8_t)i;
		for (size_t j = 1; j <= b_length; j++) {
			bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
			int best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[a_length][b_length];
}

void nearest_deinit(struct nearest *nearest)
{
	while (nearest->count)
		free(nearest->names[--nearest->count]);
}

void nearest_offer(struct nearest *nearest, const char *name)
{
	for (size_t i = 0; i < nearest->count; i++) {
		if (!strcmp(nearest->names[i], name))
			return;
	}
	size_t distance = edit_distance(nearest->wanted, name);
	if (strlen(nearest->wanted) >= 3 && strcasestr(name, nearest->wanted))
		distance = MIN(distance, 2 + distance / 8);
	if (nearest->count == NEAREST_KEPT) {
		if (distance >= nearest->distances[NEAREST_KEPT - 1])
			return;
		free(nearest->names[--nearest->count]);
	}
	size_t at = nearest->count++;
	for (; at > 0 && nearest->distances[at - 1] > distance; at--) {
		nearest->names[at] = nearest->names[at - 1];
		nearest->distances[at] = nearest->distances[at - 1];
	}
	nearest->names[at] = xstrdup(name);
	nearest->distances[at] = distance;
}

struct error *nearest_hint(const struct nearest *nearest, struct error *error)
{
	if (!nearest->count)
		return error;
	scoped(buffer_deinit) struct buffer list = { 0 };
	for (size_t i = 0; i < nearest->count; i++)
		buffer_format(&list, "%s%s", i ? ", " : "", nearest->names[i]);
	return error_hint(error, "nearest: %s", buffer_text(&list));
}
