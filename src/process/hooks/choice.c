/*
 * Turns plans into hooks, and hooks into patches. Whether a site can be patched depends on its neighbours,
 * and a function's exits must be hooked all or not at all. So the hooks are listed and patches are chosen,
 * whatever was refused is struck out, and that repeats until nothing is refused.
 *
 * The functions that indirect jumps were seen to lead to (runtime/tail_targets.h) are added in later stages:
 * first those that are hooked already, which calls may be in, and then the new ones. Wherever room is short,
 * a stage gives way to those before it.
 */
#include "process/hooks/choice.h"

#include <inttypes.h>

#include "arch/ranges.h"
#include "process/hooks/nest_hooks.h"
#include "process/hooks/patch_cache.h"
#include "process/hooks/receivers.h"
#include "process/hooks/system_hooks.h"
#include "process/hooks/watched.h"

#define CONFIRMING_READS 8

static void add_loops(struct watched *function)
{
	for (size_t i = 0; i < function->code->exit_count; i++) {
		const struct code_exit *exit = &function->code->exits[i];
		if (exit->kind == EXIT_LOOP)
			hooks_add(function->hooks, (struct hook_spec){ .address = exit->address,
								       .moment = STUB_ON_TAKEN,
								       .is_loop = true,
								       .must_move = true,
								       .argument = function->entry });
	}
}

static enum stub_moment moment_of(const struct code_exit *exit)
{
	return exit->falls_through ? STUB_AFTER : exit->is_conditional ? STUB_ON_TAKEN : STUB_BEFORE;
}

static void add_jump(struct hook_set *hooks, struct watched *function, const struct code_exit *exit)
{
	struct module_hooks *own = function->hooks;
	struct hook_spec spec = { .address = exit->address,
				  .moment = moment_of(exit),
				  .kind = ACTION_JUMP,
				  .must_move = code_exit_must_move(exit),
				  .function = function,
				  .exit = exit };
	struct watched *callee = watched_callee(hooks, own, exit);
	if (callee && !callee->refusal) {
		watch(hooks, callee, function);
		spec.followed = watched_address(callee);
	}
	/* Of the jumps that may raise a question, one with no expected callee is the likeliest to. */
	if (!spec.followed || (exit->kind != EXIT_JUMP && !hooks->may_ask))
		hooks->may_ask = function;
	struct cursor slot = object_bytes_from(own->module->object, exit->target);
	uint64_t lazy = exit->kind == EXIT_SLOT ? cursor_unsigned(&slot, sizeof(uint64_t)) : 0;
	spec.unbound = lazy ? own->module->bias + lazy : spec.followed;
	hooks_add(own, spec);
}

static void add_arrival(struct watched *function)
{
	hooks_add(function->hooks, (struct hook_spec){ .address = function->entry,
						       .moment = STUB_ON_ENTRY,
						       .kind = ACTION_ARRIVE,
						       .function = function });
	add_loops(function);
}

/* Why a loop back to its first instruction cannot be led past the hooks there, or NULL. */
static const char *refusal_of_loops(struct hook_set *hooks, const struct watched *function)
{
	for (size_t i = 0; function->code && i < function->code->exit_count; i++) {
		const struct code_exit *exit = &function->code->exits[i];
		if (exit->kind == EXIT_LOOP && refusal_at(function->hooks, exit->address))
			return arena_format(&hooks->arena,
					    "its calls cannot be told from the loop at %#" PRIx64
					    "; add +0 to the symbol to count both",
					    exit->address);
	}
	return NULL;
}

static void add_exits(struct hook_set *hooks, struct watched *function)
{
	struct module_hooks *own = function->hooks;
	add_arrival(function);
	/* Functions that share its code get an entry hook too. Otherwise one of their calls could end here,
	 * and be paired with an unwound call that had the same frame. */
	for (size_t i = 0; i < function->code->sharer_count; i++) {
		struct watched *sharer = watched_at(hooks, own, function->code->sharers[i]);
		if (sharer->code && !refusal_of_loops(hooks, sharer))
			add_arrival(sharer);
	}
	for (size_t i = 0; i < function->code->exit_count; i++) {
		const struct code_exit *exit = &function->code->exits[i];
		if (exit->kind == EXIT_RETURN)
			hooks_add(own, (struct hook_spec){ .address = exit->address,
							   .moment = moment_of(exit),
							   .kind = ACTION_RETURN,
							   .must_move = code_exit_must_move(exit),
							   .function = function });
		else if (exit->kind != EXIT_LOOP)
			add_jump(hooks, function, exit);
	}
}

static const char *check_placement(struct hook_set *hooks, const struct placement *placement)
{
	const struct plan *plan = placement->bound->plan;
	if (plan->sites->receiver)
		return receivers_refusal(hooks);
	struct module_hooks *own = hooks_of(hooks, placement->module);
	const char *refusal = hooks_keep_message(hooks, hooks_load_code(own));
	for (const struct plan_site *site = plan->sites; !refusal && site < plan->sites + plan->site_count;
	     site++) {
		refusal = refusal_at(own, site->after ?: site->address);
		if (!refusal && plan_site_call(site))
			refusal = watched_at(hooks, own, site->function)->refusal;
		else if (!refusal && site->is_entry)
			refusal = refusal_of_loops(hooks, watched_at(hooks, own, site->address));
	}
	return refusal;
}

static void add_site(struct hook_set *hooks, const struct placement *placement, const struct plan_site *site)
{
	if (site->receiver) {
		vec_push(&hooks->receivers, placement);
		return;
	}
	struct module_hooks *own = hooks_of(hooks, placement->module);
	struct hook_spec spec = { .address = site->after ?: site->address,
				  .moment = !site->after ? STUB_BEFORE
					    : code_branches_to(own->code, site->after, site->address)
						    ? STUB_ON_TAKEN
						    : STUB_AFTER,
				  .kind = ACTION_RECORD,
				  .must_move = site->after,
				  .placement = placement,
				  .site = site };
	if (plan_site_call(site)) {
		spec.kind = ACTION_OPEN_CALL;
		spec.function = watched_at(hooks, own, site->function);
		spec.moment = site->address == site->function ? STUB_ON_ENTRY : STUB_BEFORE;
		watch(hooks, spec.function, NULL);
	} else if (site->is_entry && !code_entry_refusal(own->code, site->address)) {
		struct watched *function = watched_at(hooks, own, site->address);
		spec.moment = STUB_ON_ENTRY;
		if (function->code)
			add_loops(function);
	}
	const struct hit_choice *choice = &placement->bound->rule->choice;
	/* A call that is skipped at its entry is not opened, but it still counts towards the depth. */
	if (choice->depth && sampling_is_wanted(&choice->sampling) && plan_site_call(site) &&
	    plan_site_call(site)->weight) {
		spec.is_silent = true;
		hooks_add(own, spec);
	}
	spec.is_silent = hit_choice_is_scope(choice);
	hooks_add(own, spec);
}

static int compare_specs(const void *first, const void *second)
{
	const struct hook_spec *a = first;
	const struct hook_spec *b = second;
	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	if (a->moment != b->moment)
		return COMPARE(a->moment, b->moment);
	if (a->is_loop != b->is_loop)
		return COMPARE(a->is_loop, b->is_loop);
	return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->order, b->order);
}

/* Sorts the list, and keeps one of each hook that serves a whole frame. */
static void tidy(struct module_hooks *own)
{
	size_t kept = 0;
	vec_sort(&own->list, compare_specs);
	vec_for_each(spec, &own->list) {
		struct hook_spec *last = kept ? &own->list.items[kept - 1] : NULL;
		bool same_place = last && last->address == spec->address && last->moment == spec->moment &&
				  last->is_loop == spec->is_loop;
		if (same_place && last->kind == ACTION_ARRIVE && spec->kind == ACTION_OPEN_CALL) {
			*last = *spec;
			last->arrives = true;
		} else if (!same_place || last->kind != spec->kind || spec->placement) {
			own->list.items[kept++] = *spec;
		} else if (last->function && spec->function && last->function != spec->function) {
			last->function->shares_exit = spec->function->shares_exit = true;
		}
	}
	own->list.count = kept;
	own->sites.count = 0;
	vec_for_each(spec, &own->list) {
		if (!own->sites.count || vec_last(&own->sites)->address != spec->address)
			vec_push(&own->sites, (struct patch_site){ .address = spec->address });
		vec_last(&own->sites)->must_move |= spec->must_move;
		/* A semaphore is raised with the write at its site, and no thread may bypass a hook that
		 * replaces a call. */
		vec_last(&own->sites)->needs_write |= spec->moment == STUB_INSTEAD ||
						      spec->moment == STUB_AROUND ||
						      (spec->site && spec->site->semaphore);
		if (spec->kind == ACTION_OPEN_CALL && !spec->is_loop) {
			spec->function->opener = spec;
			spec->function->opener_count++;
		}
	}
	vec_for_each(spec, &own->list) {
		size_t entry = spec->is_loop ? COUNT_BELOW(&own->sites, spec->argument) : SIZE_MAX;
		if (entry < own->sites.count)
			own->sites.items[entry].is_loop_target = true;
	}
}

static bool is_as_in_file(const struct module_hooks *own, struct editor *pristine, uint64_t address,
			  size_t size)
{
	const uint8_t *bytes = code_bytes(own->code, address, size);
	return bytes && editor_has(pristine, own->module->bias + address, bytes, size);
}

static bool patch_is_as_in_file(const struct module_hooks *own, struct editor *pristine,
				const struct patch *patch)
{
	struct patch_write writes[2];
	uint64_t start = patch->start - patch->prologue_size;
	bool same = is_as_in_file(own, pristine, start, patch->end - start);
	if (same && patch->host.end)
		same = is_as_in_file(own, pristine, patch->host.start, patch->host.end - patch->host.start);
	for (size_t i = patch_writes(patch, 0, patch->start, writes); same && i-- > 0;)
		same = is_as_in_file(own, pristine, writes[i].address, writes[i].size);
	return same;
}

static bool ways_to_detours_are_as_in_file(const struct module_hooks *own, struct editor *pristine)
{
	vec_for_each(patch, &own->patches) {
		if (patch->leads_to_detour && !patch_is_as_in_file(own, pristine, patch))
			return false;
	}
	return true;
}

static uint64_t distance_between(const struct patch_site *a, const struct patch_site *b)
{
	return MAX(a->address, b->address) - MIN(a->address, b->address);
}

/* Refuses the site of an asked function that is nearest to a settled one. False if there is none. */
static bool make_room_for(struct module_hooks *own, const struct patch_site *crowded)
{
	const struct patch_site *nearest = NULL;
	vec_for_each(site, &own->sites) {
		if (!map_get(&own->settled, site->address) &&
		    (!nearest || distance_between(site, crowded) < distance_between(nearest, crowded)))
			nearest = site;
	}
	if (nearest)
		map_put(&own->refusals, nearest->address, (uintptr_t) "another patch needs the room");
	return nearest;
}

/* Returns whether the hooks must be listed again. */
static bool choose_patches(struct hook_set *hooks, struct module_hooks *own, struct editor *pristine)
{
	size_t refused = own->refusals.count;
	bool is_crowded = false;
	tidy(own);
	patch_cache_choose(own);
	bool allows_detours = ways_to_detours_are_as_in_file(own, pristine);
	vec_for_each(site, &own->sites) {
		const struct patch *patch = site->refusal ? NULL : &own->patches.items[site->patch];
		if (patch && !(patch->way == PATCH_DETOUR ? allows_detours
							  : patch_is_as_in_file(own, pristine, patch))) {
			site->refusal = "the running code differs from the file there: remove the debugger's "
					"breakpoint, uprobe or other patch";
			own->differs_at = site->address;
		}
		if (site->refusal && map_get(&own->settled, site->address))
			is_crowded = true;
		else if (site->refusal)
			map_put(&own->refusals, site->address, (uintptr_t)site->refusal);
	}
	if (own->refusals.count > refused)
		return true;
	vec_for_each(site, &own->sites) {
		if (site->refusal && map_get(&own->settled, site->address) && !make_room_for(own, site))
			hooks->asked_count = hooks->settled_count;
	}
	return is_crowded;
}

static void add_queued_exits(struct hook_set *hooks)
{
	while (hooks->queue.count)
		add_exits(hooks, hooks->queue.items[--hooks->queue.count]);
}

static void list_everything(struct hook_set *hooks, placement_list *placements)
{
	for (size_t i = 0; i < hooks->update->modules.list.count; i++) {
		hooks->modules[i].list.count = 0;
		if (hooks->asked_count == hooks->settled_count)
			map_deinit(&hooks->modules[i].settled);
		map_for_each(entry, &hooks->modules[i].functions) {
			struct watched *function = (struct watched *)entry->value;
			function->is_wanted = function->shares_exit = false;
			function->opener_count = 0;
		}
	}
	hooks->receivers.count = 0;
	vec_for_each(placement, placements) {
		const struct plan *plan = placement->bound->plan;
		if (!placement->refusal)
			placement->refusal = check_placement(hooks, placement);
		for (size_t i = 0; !placement->refusal && i < plan->site_count; i++)
			add_site(hooks, placement, &plan->sites[i]);
	}
	hooks->may_ask = NULL;
	add_queued_exits(hooks);
	watch_asked_functions(hooks);
	add_queued_exits(hooks);
	system_hooks_add(hooks);
	nest_hooks_add(hooks);
	receivers_add_hooks(hooks);
	if (hooks->update->wants_memory_hooks)
		memory_hooks_add(hooks);
}

static void settle(struct hook_set *hooks, struct editor *pristine, placement_list *placements)
{
	for (bool refused = true; refused;) {
		list_everything(hooks, placements);
		refused = false;
		for (size_t i = 0; i < hooks->update->modules.list.count; i++)
			refused |= choose_patches(hooks, &hooks->modules[i], pristine);
	}
}

/* Adds the tail destinations up to `count`, as far as there is room beside what has settled. */
static void add_stage(struct hook_set *hooks, struct editor *pristine, placement_list *placements,
		      size_t count)
{
	if (!hooks->may_ask || count == hooks->asked_count)
		return;
	for (size_t i = 0; i < hooks->update->modules.list.count; i++) {
		vec_for_each(site, &hooks->modules[i].sites)
			map_put(&hooks->modules[i].settled, site->address, true);
	}
	hooks->settled_count = hooks->asked_count;
	hooks->asked_count = count;
	settle(hooks, pristine, placements);
}

static void expect_sites(struct module_hooks *own, const placement_list *placements, bool on_calls)
{
	scoped_vec VEC(uint64_t) addresses = { 0 };
	vec_for_each(placement, placements) {
		const struct plan *plan = placement->bound->plan;
		if (placement->module != own->module || plan->sites->receiver ||
		    (plan_site_call(plan->sites) != NULL) != on_calls)
			continue;
		for (size_t i = 0; i < plan->site_count; i++)
			vec_push(&addresses, plan->sites[i].address);
	}
	if (addresses.count && !error_drop(hooks_load_code(own)))
		code_expect(own->code, addresses.items, addresses.count, on_calls);
}

/* Code can seem to differ from its file because the library was unloaded just then. It can come and go
 * between any two reads, so the difference is checked several times. */
static struct error *confirm_difference(const struct module_hooks *own, const struct editor *pristine)
{
	const struct module *module = own->module;
	for (int attempt = 0; own->differs_at && attempt < CONFIRMING_READS; attempt++) {
		TRY(module_check_loaded(module, pristine->target, own->differs_at));
		if (!editor_is_current(pristine, module->start, module->end))
			return error_new(ERROR_NOT_READY, "the code of %s keeps changing in process %d",
					 object_path(module->object), pristine->target->pid);
	}
	return NULL;
}

struct error *hook_set_build(struct update *update, struct editor *pristine, placement_list *placements,
			     struct hook_set *hooks)
{
	size_t count = update->modules.list.count;
	hooks->update = update;
	hooks->modules = xalloc(count, sizeof(*hooks->modules));
	for (size_t i = 0; i < count; i++) {
		hooks->modules[i].module = &update->modules.list.items[i];
		expect_sites(&hooks->modules[i], placements, false);
		expect_sites(&hooks->modules[i], placements, true);
	}
	settle(hooks, pristine, placements);
	add_stage(hooks, pristine, placements, update->followed_count);
	add_stage(hooks, pristine, placements, update->tail_destinations.count);
	for (size_t i = 0; i < count; i++)
		TRY(confirm_difference(&hooks->modules[i], pristine));
	return update->ifunc_error ? take(update->ifunc_error) : target_check_same_program(&update->target);
}

void hook_set_deinit(struct hook_set *hooks)
{
	for (size_t i = 0; hooks->modules && i < hooks->update->modules.list.count; i++) {
		struct module_hooks *own = &hooks->modules[i];
		vec_deinit(&own->list);
		vec_deinit(&own->sites);
		vec_deinit(&own->patches);
		map_deinit(&own->refusals);
		map_deinit(&own->functions);
		map_deinit(&own->settled);
	}
	free(hooks->modules);
	vec_deinit(&hooks->queue);
	vec_deinit(&hooks->receivers);
	vec_deinit(&hooks->asked);
	arena_deinit(&hooks->arena);
}
