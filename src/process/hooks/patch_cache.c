/*
 * An update chooses the patches of every object anew, in several rounds, while a thread waits. Most rounds
 * ask what one has asked before, so each object keeps the planner's latest answers.
 */
#include "process/hooks/patch_cache.h"

#include <string.h>

#define ANSWER_COUNT 6

struct answer {
	VEC(struct patch_site) sites;
	patch_list patches;
};

struct patch_cache {
	struct answer answers[ANSWER_COUNT]; /* the one that was used last comes first */
};

static void destroy_cache(void *part)
{
	struct patch_cache *cache = part;
	for (size_t i = 0; i < ANSWER_COUNT; i++) {
		vec_deinit(&cache->answers[i].sites);
		vec_deinit(&cache->answers[i].patches);
	}
	free(cache);
}

static bool is_for(const struct answer *answer, const struct module_hooks *own)
{
	bool same = answer->sites.count == own->sites.count;
	for (size_t i = 0; same && i < own->sites.count; i++) {
		const struct patch_site *a = &answer->sites.items[i];
		const struct patch_site *b = &own->sites.items[i];
		same = a->address == b->address && a->must_move == b->must_move &&
		       a->is_loop_target == b->is_loop_target && a->needs_write == b->needs_write;
	}
	return same;
}

void patch_cache_choose(struct module_hooks *own)
{
	own->patches.count = 0;
	if (!own->sites.count)
		return;
	struct patch_cache *cache = object_part(own->module->object, OBJECT_PART_PATCHES);
	if (!cache) {
		cache = xalloc(1, sizeof(*cache));
		object_set_part(own->module->object, OBJECT_PART_PATCHES, cache, destroy_cache);
	}
	size_t index = 0;
	while (index < ANSWER_COUNT - 1 && !is_for(&cache->answers[index], own))
		index++;
	struct answer answer = cache->answers[index];
	if (!is_for(&answer, own)) {
		answer.sites.count = 0;
		vec_for_each(site, &own->sites)
			vec_push(&answer.sites, *site);
		patch_choose(own->code, answer.sites.items, answer.sites.count, &answer.patches);
	}
	memmove(cache->answers + 1, cache->answers, index * sizeof(answer));
	cache->answers[0] = answer;
	memcpy(own->sites.items, answer.sites.items, own->sites.count * sizeof(*own->sites.items));
	vec_for_each(patch, &answer.patches)
		vec_push(&own->patches, *patch);
}
