/* The hits of one event, function or span, counted by their keys in bounded memory. */
#pragma once

#include "analyze/report/grouping.h"
#include "analyze/report/timing.h"

struct group {
	struct key *keys[AGGREGATION_KEY_LIMIT]; /* NULL where the value is missing */
	uint64_t count;
	uint64_t hash;
	uint64_t serial;
	uint64_t head_start;   /* the most hits that its key can have had before the group was made */
	bool is_partial;       /* some hits with its key may be counted in `other` */
	long double weight;    /* what it was last ranked by */
	struct timing *timing; /* a function's groups have one, in a full report */
	struct measure measures[];
};

/* What the tables of one report share. Start with the first four members set, and the rest zeroed. */
struct group_store {
	struct grouping *grouping;
	bool is_timed;
	size_t row_limit;  /* of one table */
	size_t size_limit; /* in bytes, of all of them */
	size_t size;
	uint64_t serial;
	uint64_t *evicted; /* a Bloom filter of the groups that were moved to `other`, or NULL */
};

/* A zeroed one is empty. */
struct groups {
	VEC(struct group *) all;
	struct map by_hash;
	struct group *other; /* or NULL */
	uint64_t seed;
	uint64_t head_start;
	unsigned declared; /* as in `struct sample`, for any of its samples */
	bool has_strays;   /* `other` has hits whose keys are not known, so any group may be partial */
};

/* The groups to show, the heaviest first. */
struct ranked_groups {
	VEC(const struct group *) top;
	struct group *rest; /* the sum of all the others, or NULL if there are none */
	long double rest_weight;
	const struct grouping *grouping;
};

void group_store_deinit(struct group_store *store);
/* Leaves it empty, and ready for use. */
void groups_deinit(struct groups *groups, struct group_store *store);

/* Returns the sample's group, and counts nothing. The pointer is valid until the next call. */
struct group *groups_find(struct groups *groups, struct group_store *store, const struct sample *sample);
/* Counts the sample as one hit, and returns its group likewise. */
struct group *groups_add(struct groups *groups, struct group_store *store, const struct sample *sample);
/* Returns the group for hits whose keys are not known. */
struct group *groups_strays(struct groups *groups, struct group_store *store);

/* Keeps no more than `top`, or than the store's row limit. With 0, `rest` is the sum of all. */
struct ranked_groups groups_rank(const struct groups *groups, const struct group_store *store, size_t top);
void ranked_groups_deinit(struct ranked_groups *ranked);

/* Adds a group to `*sum`, which is made if it is NULL, and has no keys. group_destroy() frees that, or NULL.
 */
void group_merge(struct group **sum, const struct group *group, const struct group_store *store);
void group_destroy(struct group *group, const struct grouping *grouping);
/* What groups are ranked by: the first sum, a function's total time, or else the count. */
long double group_weight(const struct group *group, const struct groups *groups,
			 const struct grouping *grouping);

static inline bool group_is_partial(const struct groups *groups, const struct group *group)
{
	return group->is_partial || groups->has_strays;
}
