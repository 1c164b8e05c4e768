/*
 * A table may meet any number of keys, and the ones that matter may come last. So it takes in every key, and
 * when it is full it moves its lightest groups to `other`. Three kinds stay: those with the most hits, those
 * with the largest sum or time, and newcomers that may yet overtake them. The last are judged as in the
 * Space-Saving algorithm: a new group is credited with as many hits as an evicted one can have had. So a key
 * with a large enough share of the hits is never evicted, however late it comes.
 */
#include "analyze/report/groups.h"

#include <math.h>
#include <string.h>

#define SPARE_FACTOR 3 /* a table holds this many times the rows that it shows */
#define LEAST_TO_EVICT 24
#define FILTER_WORDS (1 << 16)
#define FILTER_BITS_PER_GROUP 3
#define HISTOGRAM_SIZE 2048 /* of the usual one's buckets */

static size_t size_of(const struct group *group, const struct group_store *store)
{
	const struct grouping *grouping = store->grouping;
	size_t size = sizeof(*group) + 64 + (store->is_timed ? sizeof(struct timing) + HISTOGRAM_SIZE : 0);
	for (size_t i = 0; i < grouping->key_count; i++)
		size += group->keys[i] ? key_size(group->keys[i]) : 0;
	for (size_t i = 0; i < grouping->measure_count; i++)
		size += sizeof(struct measure) + grouping->measures[i].has_histogram *
							 (sizeof(struct scaled_histogram) + HISTOGRAM_SIZE);
	return size;
}

static struct group *group_create(const struct group_store *store)
{
	struct group *group =
		xalloc(1, sizeof(*group) + store->grouping->measure_count * sizeof(struct measure));
	group->timing = store->is_timed ? xalloc(1, sizeof(struct timing)) : NULL;
	return group;
}

void group_destroy(struct group *group, const struct grouping *grouping)
{
	if (!group)
		return;
	for (size_t i = 0; i < grouping->key_count; i++) {
		if (group->keys[i])
			group->keys[i]->references--;
	}
	for (size_t i = 0; i < grouping->measure_count; i++)
		measure_deinit(&group->measures[i]);
	if (group->timing)
		timing_deinit(group->timing);
	free(group->timing);
	free(group);
}

void group_merge(struct group **sum, const struct group *group, const struct group_store *store)
{
	if (!*sum)
		*sum = group_create(store);
	(*sum)->count += group->count;
	for (size_t i = 0; i < store->grouping->measure_count; i++)
		measure_merge(&(*sum)->measures[i], &group->measures[i]);
	if (group->timing)
		timing_merge((*sum)->timing, group->timing);
}

void group_store_deinit(struct group_store *store)
{
	free(take(store->evicted));
}

void groups_deinit(struct groups *groups, struct group_store *store)
{
	vec_for_each(group, &groups->all) {
		store->size -= size_of(*group, store);
		group_destroy(*group, store->grouping);
	}
	group_destroy(groups->other, store->grouping);
	vec_deinit(&groups->all);
	map_deinit(&groups->by_hash);
	*groups = (struct groups){ .declared = groups->declared };
}

/* Returns the word of the Bloom filter that has the group's bits. */
static uint64_t *filter_word(const struct groups *groups, const struct group_store *store, uint64_t hash,
			     uint64_t *bits)
{
	hash = hash_number(groups->seed, hash);
	*bits = 0;
	for (int i = 0; i < FILTER_BITS_PER_GROUP; i++, hash /= 64)
		*bits |= 1ULL << hash % 64;
	return &store->evicted[hash % FILTER_WORDS];
}

long double group_weight(const struct group *group, const struct groups *groups,
			 const struct grouping *grouping)
{
	int summed = grouping_weight(grouping);
	if (summed >= 0 && (groups->declared & MEASURE_BIT(summed)))
		return fabsl(measure_sum(&group->measures[summed]));
	return group->timing ? group->timing->total : group->count;
}

static int compare_for_eviction(const void *first, const void *second)
{
	const struct group *one = *(struct group *const *)first;
	const struct group *other = *(struct group *const *)second;
	return COMPARE(other->weight, one->weight) ?: COMPARE(one->serial, other->serial);
}

/* Moves the heaviest of the groups from `kept` on to the front of those, and returns where they end. */
static size_t keep_heaviest(struct groups *groups, size_t kept, size_t more)
{
	qsort(groups->all.items + kept, groups->all.count - kept, sizeof(struct group *),
	      compare_for_eviction);
	return kept + more;
}

static void evict(struct groups *groups, struct group_store *store)
{
	size_t third = groups->all.count / SPARE_FACTOR;
	vec_for_each(group, &groups->all)
		(*group)->weight = group_weight(*group, groups, store->grouping);
	size_t kept = keep_heaviest(groups, 0, third);
	vec_for_each(group, &groups->all)
		(*group)->weight = (*group)->count;
	kept = keep_heaviest(groups, kept, third / 2);
	vec_for_each(group, &groups->all)
		(*group)->weight += (*group)->head_start;
	kept = keep_heaviest(groups, kept, third / 2);

	if (!store->evicted)
		store->evicted = xalloc(FILTER_WORDS, sizeof(*store->evicted));
	groups->seed = groups->seed ?: store->serial;
	while (groups->all.count > kept) {
		struct group *group = groups->all.items[--groups->all.count];
		uint64_t bits;
		uint64_t *word = filter_word(groups, store, group->hash, &bits);
		*word |= bits;
		groups->head_start = MAX(groups->head_start, group->count + group->head_start);
		group_merge(&groups->other, group, store);
		map_remove(&groups->by_hash, group->hash);
		store->size -= size_of(group, store);
		group_destroy(group, store->grouping);
	}
}

static struct group *add_group(struct groups *groups, struct group_store *store, const struct sample *sample,
			       uint64_t hash)
{
	if (groups->all.count >= SPARE_FACTOR * store->row_limit ||
	    (store->size > store->size_limit && groups->all.count >= LEAST_TO_EVICT))
		evict(groups, store);
	struct group *group = group_create(store);
	for (size_t i = 0; i < store->grouping->key_count; i++) {
		group->keys[i] = sample->keys[i];
		if (sample->keys[i])
			sample->keys[i]->references++;
	}
	group->hash = hash;
	group->serial = ++store->serial;
	group->head_start = groups->head_start;
	if (groups->seed) {
		uint64_t bits;
		const uint64_t *word = filter_word(groups, store, hash, &bits);
		group->is_partial = (*word & bits) == bits;
	}
	store->size += size_of(group, store);
	vec_push(&groups->all, group);
	map_put(&groups->by_hash, hash, (uintptr_t)group);
	return group;
}

struct group *groups_find(struct groups *groups, struct group_store *store, const struct sample *sample)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < store->grouping->key_count; i++)
		hash = hash_number(hash, sample->keys[i] ? sample->keys[i]->hash : 0);
	groups->declared |= sample->declared;
	return (struct group *)map_get(&groups->by_hash, hash) ?: add_group(groups, store, sample, hash);
}

struct group *groups_add(struct groups *groups, struct group_store *store, const struct sample *sample)
{
	struct group *group = groups_find(groups, store, sample);
	group->count++;
	for (size_t i = 0; i < store->grouping->measure_count; i++)
		measure_add(&group->measures[i], sample->numbers[i],
			    store->grouping->measures[i].has_histogram);
	return group;
}

struct group *groups_strays(struct groups *groups, struct group_store *store)
{
	groups->has_strays = true;
	return groups->other ?: (groups->other = group_create(store));
}

static int compare_keys(const struct key *one, const struct key *other)
{
	if (!one || !other)
		return COMPARE(!one, !other);
	return strverscmp(one->json, other->json) ?: strcmp(one->text, other->text);
}

static int compare_for_showing(const void *first, const void *second)
{
	const struct group *one = *(struct group *const *)first;
	const struct group *other = *(struct group *const *)second;
	int order = COMPARE(other->weight, one->weight);
	for (size_t i = 0; !order && i < AGGREGATION_KEY_LIMIT; i++)
		order = compare_keys(one->keys[i], other->keys[i]);
	return order;
}

struct ranked_groups groups_rank(const struct groups *groups, const struct group_store *store, size_t top)
{
	struct ranked_groups ranked = { .grouping = store->grouping };
	vec_for_each(group, &groups->all) {
		(*group)->weight = group_weight(*group, groups, store->grouping);
		vec_push(&ranked.top, *group);
	}
	if (top)
		vec_sort(&ranked.top, compare_for_showing);
	while (ranked.top.count > MIN(top, store->row_limit))
		group_merge(&ranked.rest, ranked.top.items[--ranked.top.count], store);
	if (groups->other)
		group_merge(&ranked.rest, groups->other, store);
	if (ranked.rest)
		ranked.rest_weight = group_weight(ranked.rest, groups, store->grouping);
	return ranked;
}

void ranked_groups_deinit(struct ranked_groups *ranked)
{
	vec_deinit(&ranked->top);
	group_destroy(ranked->rest, ranked->grouping);
}
