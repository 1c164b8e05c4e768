/*
 * Whether a site can be patched depends on its neighbours, and a function's exits are all or nothing. So the
 * hooks are listed and patches chosen, what was refused is struck out, and that repeats until nothing is.
 */
#include "process/wants.h"

#include <inttypes.h>

#include "arch/ranges.h"
#include "resolve/code/object_code.h"

#define CONFIRMING_LOOKS 8

static const char *refusal_at(const struct module_wants *wants, uint64_t address)
{
	return (const char *)map_get(&wants->refusals, address);
}

bool wants_add(struct module_wants *wants, struct want want)
{
	if (refusal_at(wants, want.address))
		return false;
	want.order = wants->list.count;
	vec_push(&wants->list, want);
	return true;
}

struct error *wants_load_code(struct module_wants *wants)
{
	return wants->code ? NULL : object_code(wants->module->object, &wants->code);
}

const struct object_syscalls *wants_find_syscalls(struct module_wants *wants)
{
	const struct object_syscalls *found = object_syscalls(wants->module->object);
	wants->code = wants->code ?: found->code;
	return found;
}

static struct module_wants *wants_of(const struct wants *wants, const struct module *module)
{
	return &wants->modules[module - wants->visit->modules.list.items];
}

static const char *keep_message(struct wants *wants, struct error *error)
{
	const char *message = error ? arena_strdup(&wants->arena, error->message) : NULL;
	error_destroy(error);
	return message;
}

static struct watched *function_at(struct wants *wants, struct module_wants *own, uint64_t entry)
{
	struct watched *function = (struct watched *)map_get(&own->functions, entry);
	if (!function) {
		function = arena_new(&wants->arena, struct watched);
		*function = (struct watched){ .wants = own, .entry = entry };
		struct error *error = wants_load_code(own);
		function->refusal = keep_message(
			wants, error ? error : code_function_at(own->code, entry, &function->code));
		map_put(&own->functions, entry, (uintptr_t)function);
	}
	if (!function->refusal)
		function->refusal = refusal_at(own, entry);
	for (size_t i = 0; !function->refusal && i < function->code->exit_count; i++) {
		uint64_t address = function->code->exits[i].address;
		if (refusal_at(own, address))
			function->refusal = arena_format(&wants->arena, "at its exit %#" PRIx64 ", %s",
							 address, refusal_at(own, address));
	}
	return function;
}

static void watch(struct wants *wants, struct watched *function)
{
	if (!function->is_wanted)
		vec_push(&wants->queue, function);
	function->is_wanted = true;
}

static int compare_slot(const void *key, const void *slot)
{
	return COMPARE(*(const uint64_t *)key, ((const struct object_slot *)slot)->address);
}

/* The function that the loader would bind the slot to. A wrong guess is caught at run time. */
static struct watched *bound_function(struct wants *wants, struct module_wants *own, uint64_t address)
{
	size_t count;
	const struct object_slot *slots = object_slots(own->module->object, &count);
	const struct object_slot *slot =
		count ? bsearch(&address, slots, count, sizeof(*slots), compare_slot) : NULL;
	if (!slot)
		return NULL;
	struct module *module = slot->name ? NULL : own->module;
	uint64_t entry = slot->resolver;
	bool is_ifunc = !slot->name;
	vec_for_each(candidate, &wants->visit->modules.list) {
		const struct symbol *symbol =
			module ? NULL : object_find_symbol(candidate->object, slot->name, slot->version);
		if (!symbol && !module && slot->version)
			symbol = object_find_symbol(candidate->object, slot->name, NULL);
		if (!symbol || !symbol->is_exported || symbol->kind > SYMBOL_IFUNC)
			continue;
		module = candidate;
		entry = symbol->address;
		is_ifunc = symbol->kind == SYMBOL_IFUNC;
	}
	if (!module ||
	    (is_ifunc && error_drop(visit_choose_ifunc(wants->visit, module->object, entry, &entry))))
		return NULL;
	return function_at(wants, wants_of(wants, module), entry);
}

static void add_loops(struct watched *function)
{
	for (size_t i = 0; i < function->code->exit_count; i++) {
		const struct code_exit *exit = &function->code->exits[i];
		if (exit->kind == EXIT_LOOP)
			wants_add(function->wants, (struct want){ .address = exit->address,
								  .moment = STUB_ON_TAKEN,
								  .is_loop = true,
								  .must_move = true,
								  .argument = function->entry });
	}
}

static enum stub_moment moment_of(const struct code_exit *exit)
{
	return exit->runs_on ? STUB_AFTER : exit->is_conditional ? STUB_ON_TAKEN : STUB_BEFORE;
}

static void add_jump(struct wants *wants, struct watched *function, const struct code_exit *exit)
{
	struct module_wants *own = function->wants;
	struct want want = { .address = exit->address,
			     .moment = moment_of(exit),
			     .kind = HOOK_JUMP,
			     .must_move = code_exit_must_move(exit),
			     .function = function,
			     .exit = exit };
	struct watched *callee = exit->kind == EXIT_JUMP   ? function_at(wants, own, exit->target)
				 : exit->kind == EXIT_SLOT ? bound_function(wants, own, exit->target)
							   : NULL;
	if (callee && !callee->refusal) {
		watch(wants, callee);
		want.followed = callee->wants->module->bias + callee->entry;
	}
	struct cursor slot = object_bytes_from(own->module->object, exit->target);
	uint64_t lazy = exit->kind == EXIT_SLOT ? cursor_unsigned(&slot, sizeof(uint64_t)) : 0;
	want.unbound = lazy ? own->module->bias + lazy : want.followed;
	wants_add(own, want);
}

static void add_arrival(struct watched *function)
{
	wants_add(function->wants,
		  (struct want){ .address = function->entry, .moment = STUB_ON_ENTRY, .kind = HOOK_ARRIVE });
	add_loops(function);
}

/* Why a loop back to its first instruction cannot be led past the hooks there, or NULL. */
static const char *refusal_of_loops(struct wants *wants, const struct watched *function)
{
	for (size_t i = 0; function->code && i < function->code->exit_count; i++) {
		const struct code_exit *exit = &function->code->exits[i];
		if (exit->kind == EXIT_LOOP && refusal_at(function->wants, exit->address))
			return arena_format(&wants->arena,
					    "its calls cannot be told from the loop at %#" PRIx64
					    "; add +0 to the symbol to count both",
					    exit->address);
	}
	return NULL;
}

static void add_exits(struct wants *wants, struct watched *function)
{
	struct module_wants *own = function->wants;
	add_arrival(function);
	/* Else one of their calls could end here, and be taken for an unwound call that had the same frame.
	 */
	for (size_t i = 0; i < function->code->sharer_count; i++) {
		struct watched *sharer = function_at(wants, own, function->code->sharers[i]);
		if (sharer->code && !refusal_of_loops(wants, sharer))
			add_arrival(sharer);
	}
	for (size_t i = 0; i < function->code->exit_count; i++) {
		const struct code_exit *exit = &function->code->exits[i];
		if (exit->kind == EXIT_RETURN)
			wants_add(own, (struct want){ .address = exit->address,
						      .moment = moment_of(exit),
						      .kind = HOOK_RETURN,
						      .must_move = code_exit_must_move(exit),
						      .function = function });
		else if (exit->kind != EXIT_LOOP)
			add_jump(wants, function, exit);
	}
}

static const char *check_placement(struct wants *wants, const struct placement *placement)
{
	const struct plan *plan = placement->bound->plan;
	struct module_wants *own = wants_of(wants, placement->module);
	const char *refusal = keep_message(wants, wants_load_code(own));
	for (const struct plan_site *site = plan->sites; !refusal && site < plan->sites + plan->site_count;
	     site++) {
		refusal = refusal_at(own, site->after ?: site->address);
		if (!refusal && plan->kind == PLAN_CALL)
			refusal = function_at(wants, own, site->function)->refusal;
		else if (!refusal && site->is_entry)
			refusal = refusal_of_loops(wants, function_at(wants, own, site->address));
	}
	return refusal;
}

static void add_site(struct wants *wants, const struct placement *placement, const struct plan_site *site)
{
	struct module_wants *own = wants_of(wants, placement->module);
	struct want want = { .address = site->after ?: site->address,
			     .moment = site->after ? STUB_AFTER : STUB_BEFORE,
			     .kind = HOOK_POINT,
			     .must_move = site->after,
			     .placement = placement,
			     .site = site };
	if (placement->bound->plan->kind == PLAN_CALL) {
		want.kind = HOOK_OPEN;
		want.function = function_at(wants, own, site->function);
		want.moment = site->address == site->function ? STUB_ON_ENTRY : STUB_BEFORE;
		watch(wants, want.function);
	} else if (site->is_entry && !code_entry_refusal(own->code, site->address)) {
		struct watched *function = function_at(wants, own, site->address);
		want.moment = STUB_ON_ENTRY;
		if (function->code)
			add_loops(function);
	}
	wants_add(own, want);
}

static int compare_wants(const void *first, const void *second)
{
	const struct want *a = first;
	const struct want *b = second;
	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	if (a->moment != b->moment)
		return COMPARE(a->moment, b->moment);
	if (a->is_loop != b->is_loop)
		return COMPARE(a->is_loop, b->is_loop);
	return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->order, b->order);
}

/* Sorts the list, and keeps one of each hook that serves a whole frame. */
static void tidy(struct module_wants *own)
{
	size_t kept = 0;
	vec_sort(&own->list, compare_wants);
	vec_for_each(want, &own->list) {
		struct want *last = kept ? &own->list.items[kept - 1] : NULL;
		bool same_place = last && last->address == want->address && last->moment == want->moment &&
				  last->is_loop == want->is_loop;
		if (same_place && last->kind == HOOK_ARRIVE && want->kind == HOOK_OPEN) {
			*last = *want;
			last->arrives = true;
		} else if (!same_place || last->kind != want->kind || want->placement) {
			own->list.items[kept++] = *want;
		}
	}
	own->list.count = kept;
	own->sites.count = 0;
	vec_for_each(want, &own->list) {
		if (!own->sites.count || vec_last(&own->sites)->address != want->address)
			vec_push(&own->sites, (struct patch_site){ .address = want->address });
		vec_last(&own->sites)->must_move |= want->must_move;
		/* A semaphore goes with the write, and no thread may be let past a call that is made for it.
		 */
		vec_last(&own->sites)->needs_write |= want->moment == STUB_INSTEAD ||
						      want->moment == STUB_AROUND ||
						      (want->site && want->site->semaphore);
		if (want->kind == HOOK_OPEN && !want->is_loop) {
			want->function->opener = want;
			want->function->opener_count++;
		}
	}
	vec_for_each(want, &own->list) {
		size_t entry = want->is_loop ? COUNT_BELOW(&own->sites, want->argument) : SIZE_MAX;
		if (entry < own->sites.count)
			own->sites.items[entry].is_loop_target = true;
	}
}

static bool is_as_in_file(const struct module_wants *own, struct editor *pristine, uint64_t address,
			  size_t size)
{
	const uint8_t *bytes = code_bytes(own->code, address, size);
	return bytes && editor_has(pristine, own->module->bias + address, bytes, size);
}

static bool patch_is_as_in_file(const struct module_wants *own, struct editor *pristine,
				const struct patch *patch)
{
	struct patch_write writes[2];
	uint64_t start = patch->start - patch->lateness;
	bool same = is_as_in_file(own, pristine, start, patch->end - start);
	if (same && patch->host.end)
		same = is_as_in_file(own, pristine, patch->host.start, patch->host.end - patch->host.start);
	for (size_t i = patch_writes(patch, 0, patch->start, writes); same && i-- > 0;)
		same = is_as_in_file(own, pristine, writes[i].address, writes[i].size);
	return same;
}

static bool ways_to_detours_are_as_in_file(const struct module_wants *own, struct editor *pristine)
{
	vec_for_each(patch, &own->patches) {
		if (patch->leads_to_detour && !patch_is_as_in_file(own, pristine, patch))
			return false;
	}
	return true;
}

/* Returns whether anything was refused. */
static bool choose_patches(struct module_wants *own, struct editor *pristine)
{
	size_t refused = own->refusals.count;
	tidy(own);
	own->patches.count = 0;
	if (own->sites.count)
		patch_choose(own->code, own->sites.items, own->sites.count, &own->patches);
	bool allows_detours = ways_to_detours_are_as_in_file(own, pristine);
	vec_for_each(site, &own->sites) {
		const struct patch *patch = site->refusal ? NULL : &own->patches.items[site->patch];
		if (patch && !(patch->way == PATCH_DETOUR ? allows_detours
							  : patch_is_as_in_file(own, pristine, patch))) {
			site->refusal = "the running code differs from the file there: remove the debugger's "
					"breakpoint, uprobe or other patch";
			own->differs_at = site->address;
		}
		if (site->refusal)
			map_put(&own->refusals, site->address, (uintptr_t)site->refusal);
	}
	return own->refusals.count > refused;
}

static void list_everything(struct wants *wants, placement_list *placements)
{
	for (size_t i = 0; i < wants->visit->modules.list.count; i++) {
		wants->modules[i].list.count = 0;
		map_for_each(entry, &wants->modules[i].functions) {
			struct watched *function = (struct watched *)entry->value;
			function->is_wanted = false;
			function->opener_count = 0;
		}
	}
	vec_for_each(placement, placements) {
		const struct plan *plan = placement->bound->plan;
		if (!placement->refusal)
			placement->refusal = check_placement(wants, placement);
		for (size_t i = 0; !placement->refusal && i < plan->site_count; i++)
			add_site(wants, placement, &plan->sites[i]);
	}
	while (wants->queue.count)
		add_exits(wants, wants->queue.items[--wants->queue.count]);
	system_wants_add(wants);
	if (wants->visit->wants_memory_hooks)
		memory_wants_add(wants);
}

static void expect_sites(struct module_wants *own, const placement_list *placements, bool on_calls)
{
	scoped_vec VEC(uint64_t) addresses = { 0 };
	vec_for_each(placement, placements) {
		const struct plan *plan = placement->bound->plan;
		if (placement->module != own->module || (plan->kind == PLAN_CALL) != on_calls)
			continue;
		for (size_t i = 0; i < plan->site_count; i++)
			vec_push(&addresses, plan->sites[i].address);
	}
	if (addresses.count && !error_drop(wants_load_code(own)))
		code_expect(own->code, addresses.items, addresses.count, on_calls);
}

/* The library may only have been unloaded when its code was read, and can come and go between any two looks.
 */
static struct error *confirm_difference(const struct module_wants *own, const struct editor *pristine)
{
	const struct module *module = own->module;
	for (int look = 0; own->differs_at && look < CONFIRMING_LOOKS; look++) {
		TRY(module_check_loaded(module, pristine->target, own->differs_at));
		if (!editor_is_current(pristine, module->start, module->end))
			return error_new(ERROR_NOT_READY, "the code of %s keeps changing in process %d",
					 object_path(module->object), pristine->target->pid);
	}
	return NULL;
}

struct error *wants_work_out(struct visit *visit, struct editor *pristine, placement_list *placements,
			     struct wants *wants)
{
	size_t count = visit->modules.list.count;
	wants->visit = visit;
	wants->modules = xalloc(count, sizeof(*wants->modules));
	for (size_t i = 0; i < count; i++) {
		wants->modules[i].module = &visit->modules.list.items[i];
		expect_sites(&wants->modules[i], placements, false);
		expect_sites(&wants->modules[i], placements, true);
	}
	for (bool refused = true; refused;) {
		list_everything(wants, placements);
		refused = false;
		for (size_t i = 0; i < count; i++)
			refused |= choose_patches(&wants->modules[i], pristine);
	}
	for (size_t i = 0; i < count; i++)
		TRY(confirm_difference(&wants->modules[i], pristine));
	return visit->trouble ? take(visit->trouble) : target_check_same_program(&visit->target);
}

void wants_deinit(struct wants *wants)
{
	for (size_t i = 0; wants->modules && i < wants->visit->modules.list.count; i++) {
		struct module_wants *own = &wants->modules[i];
		vec_deinit(&own->list);
		vec_deinit(&own->sites);
		vec_deinit(&own->patches);
		map_deinit(&own->refusals);
		map_deinit(&own->functions);
	}
	free(wants->modules);
	vec_deinit(&wants->queue);
	arena_deinit(&wants->arena);
}
