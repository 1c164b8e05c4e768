/*
 * A site with no room for a jump, such as an empty function of one byte, is left as it is. Each of its
 * predecessors, the instructions that lead to it, is moved instead, and goes there by a *detour*: a
 * trampoline that calls the site's stubs and jumps to the site. That sees every hit only if all predecessors
 * are known, and all can be moved. So patch_choose() plans once without detours, and again with the
 * predecessors of the refused sites as further sites.
 */
#include "arch/analysis/predecessors.h"
#include "arch/patch/movable.h"
#include "arch/patch/planner.h"

struct detour {
	struct patch_site *site;
	address_list predecessors;
};

typedef VEC(struct detour) detour_list;
typedef VEC(struct patch_site) site_list;

static void detours_deinit(detour_list *detours)
{
	vec_for_each(detour, detours)
		vec_deinit(&detour->predecessors);
	vec_deinit(detours);
}

static void refuse(struct code *code, struct patch_site *site, const char *reason)
{
	struct instruction instruction;
	/* Such a site does not lack room, so the reason that it has already is the better one. */
	if (code_decode(code, site->address, &instruction) && !is_movable(code, &instruction))
		return;
	const char *kept = (const char *)map_get(&code->refusals, (uintptr_t)reason);
	if (!kept) {
		kept = arena_format(&code->arena, "there is no room for a jump there, and %s", reason);
		map_put(&code->refusals, (uintptr_t)reason, (uintptr_t)kept);
	}
	site->refusal = kept;
}

/*
 * The site must be a branch target, so that it never comes to lie inside a window: a thread that is in a
 * detour will jump there, whatever has been patched since.
 */
static bool may_have_detour(const struct code *code, const struct patch_site *site)
{
	struct instruction instruction;
	if (!site->refusal || site->must_move || site->needs_write ||
	    !code_has(code, MARK_START, site->address))
		return false;
	return (code_has(code, MARK_TARGET, site->address) ||
		code_has(code, MARK_ADDRESS_TAKEN, site->address)) &&
	       code_decode(code, site->address, &instruction) && !is_pinned(code, &instruction) &&
	       !code_region_at(code, site->address)->is_opaque;
}

static void find_detours(struct code *code, struct patch_site *sites, size_t site_count, detour_list *detours)
{
	for (struct patch_site *site = sites; site < sites + site_count; site++) {
		if (!may_have_detour(code, site))
			continue;
		struct detour detour = { .site = site };
		const char *reason = predecessors_find(code, site->address, &detour.predecessors);
		if (reason) {
			refuse(code, site, reason);
			vec_deinit(&detour.predecessors);
		} else {
			vec_push(detours, detour);
		}
	}
}

static void add_predecessors(const detour_list *detours, site_list *all)
{
	vec_for_each(detour, detours) {
		vec_for_each(predecessor, &detour->predecessors)
			vec_push(all, (struct patch_site){ .address = *predecessor, .must_move = true });
	}
	vec_sort(all, compare_addresses);
	size_t kept = 0;
	vec_for_each(site, all) {
		if (kept && all->items[kept - 1].address == site->address)
			all->items[kept - 1].must_move |= site->must_move;
		else
			all->items[kept++] = *site;
	}
	all->count = kept;
}

static const struct patch_site *site_at(const site_list *all, uint64_t address)
{
	return &all->items[COUNT_BELOW(all, address)];
}

/* Whether every predecessor has a patch. If so, marks those as needed. */
static bool is_complete(const struct detour *detour, const site_list *all, patch_list *patches)
{
	vec_for_each(predecessor, &detour->predecessors) {
		if (site_at(all, *predecessor)->refusal)
			return false;
	}
	vec_for_each(predecessor, &detour->predecessors)
		patches->items[site_at(all, *predecessor)->patch].leads_to_detour = true;
	return true;
}

static void plan_with_detours(struct code *code, struct patch_site *sites, size_t site_count,
			      const detour_list *detours, patch_list *patches)
{
	scoped_vec site_list all = { 0 };
	for (size_t i = 0; i < site_count; i++)
		vec_push(&all, sites[i]);
	add_predecessors(detours, &all);
	planner_run(code, all.items, all.count, patches);
	for (struct patch_site *site = sites; site < sites + site_count; site++) {
		const struct patch_site *planned = site_at(&all, site->address);
		site->patch = planned->patch;
		site->refusal = planned->refusal ? site->refusal ?: planned->refusal : NULL;
	}
	vec_for_each(detour, detours) {
		struct patch_site *site = detour->site;
		if (!site->refusal)
			continue;
		if (!is_complete(detour, &all, patches)) {
			refuse(code, site, "none at an instruction that leads there");
			continue;
		}
		site->refusal = NULL;
		site->patch = patches->count;
		vec_push(patches, (struct patch){ PATCH_DETOUR, site->address, .end = site->address });
	}
}

void patch_choose(struct code *code, struct patch_site *sites, size_t site_count, patch_list *patches)
{
	scoped(detours_deinit) detour_list detours = { 0 };
	patches->count = 0;
	if (!site_count)
		return;
	planner_run(code, sites, site_count, patches);
	find_detours(code, sites, site_count, &detours);
	if (detours.count)
		plan_with_detours(code, sites, site_count, &detours, patches);
}
