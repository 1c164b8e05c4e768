/*
 * A call can end in another function than the one that it entered, so a probe needs hooks at the exits of
 * every function that it can jump to. This file finds those functions: from the code, from the loader's
 * tables, and from the destinations that the runtime has asked about.
 */
#include "process/hooks/watched.h"

#include <inttypes.h>

#include "process/inject/ifunc.h"

struct watched *watched_at(struct hook_set *hooks, struct module_hooks *own, uint64_t entry)
{
	struct watched *function = (struct watched *)map_get(&own->functions, entry);
	if (!function) {
		function = arena_new(&hooks->arena, struct watched);
		*function = (struct watched){ .hooks = own, .entry = entry };
		struct error *error = hooks_load_code(own);
		function->refusal = hooks_keep_message(
			hooks, error ? error : code_function_at(own->code, entry, &function->code));
		map_put(&own->functions, entry, (uintptr_t)function);
	}
	if (!function->refusal)
		function->refusal = refusal_at(own, entry);
	for (size_t i = 0; !function->refusal && i < function->code->exit_count; i++) {
		uint64_t address = function->code->exits[i].address;
		if (refusal_at(own, address))
			function->refusal = arena_format(&hooks->arena, "at its exit %#" PRIx64 ", %s",
							 address, refusal_at(own, address));
	}
	return function;
}

void watch(struct hook_set *hooks, struct watched *function, const struct watched *source)
{
	if (!function->is_wanted) {
		vec_push(&hooks->queue, function);
		function->source = source && source->hooks == function->hooks ? source : NULL;
	}
	function->is_wanted = true;
}

static int compare_slot(const void *key, const void *slot)
{
	return COMPARE(*(const uint64_t *)key, ((const struct object_slot *)slot)->address);
}

/* The function that the loader would bind the slot to. A wrong guess is caught at run time. */
static struct watched *bound_function(struct hook_set *hooks, struct module_hooks *own, uint64_t address)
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
	vec_for_each(candidate, &hooks->update->modules.list) {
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
	    (is_ifunc && error_drop(update_choose_ifunc(hooks->update, module->object, entry, &entry))))
		return NULL;
	return watched_at(hooks, hooks_of(hooks, module), entry);
}

/* The function that a jump to a run-time address enters, perhaps through the PLT; or NULL. */
static struct watched *function_entered_at(struct hook_set *hooks, uint64_t address)
{
	struct module *module = modules_at(&hooks->update->modules, address);
	if (!module)
		return NULL;
	struct module_hooks *own = hooks_of(hooks, module);
	uint64_t slot =
		error_drop(hooks_load_code(own)) ? 0 : code_plt_slot(own->code, address - module->bias);
	return (slot ? bound_function(hooks, own, slot) : NULL)
		       ?: watched_at(hooks, own, address - module->bias);
}

/* The function that a pointer leads to, if that can no longer change, as in the table by which Rust calls. */
static struct watched *function_of_constant(struct hook_set *hooks, uint64_t pointer)
{
	const struct target *target = &hooks->update->target;
	const struct mapping *mapping = maps_find(&target->maps, pointer);
	uint64_t address;
	if (!mapping || mapping->is_writable || !target_read(target, pointer, &address, sizeof(address)))
		return NULL;
	return function_entered_at(hooks, address);
}

struct watched *watched_callee(struct hook_set *hooks, struct module_hooks *own, const struct code_exit *exit)
{
	if (exit->kind == EXIT_JUMP)
		return watched_at(hooks, own, exit->target);
	if (exit->kind == EXIT_SLOT)
		return bound_function(hooks, own, exit->target);
	return exit->target ? function_of_constant(hooks, own->module->bias + exit->target) : NULL;
}

/*
 * The more functions of an object are hooked, the longer each question takes. So where that would at most
 * double them, all that a pointer can lead to are hooked at once.
 */
static void watch_candidates(struct hook_set *hooks, struct module_hooks *own)
{
	scoped_vec VEC(uint64_t) entries = { 0 };
	scoped(map_deinit) struct map inner_parts = { 0 };
	size_t wanted = 0;
	map_for_each(entry, &own->functions)
		wanted += ((const struct watched *)entry->value)->is_wanted;
	for (uint64_t at = 0; own->code && (at = code_next_pointed_to(own->code, at + 1));) {
		const struct watched *known = (const struct watched *)map_get(&own->functions, at);
		if (!known || !known->is_wanted)
			vec_push(&entries, at);
		if (entries.count > wanted)
			return;
	}
	vec_for_each(entry, &entries)
		watched_at(hooks, own, *entry);
	/* Without symbols, a cold part that a `switch` leads to can look like a function. */
	map_for_each(entry, &own->functions) {
		const struct code_function *code = ((const struct watched *)entry->value)->code;
		for (size_t i = 1; code && i < code->part_count; i++)
			map_put(&inner_parts, code->parts[i].start, true);
	}
	vec_for_each(entry, &entries) {
		struct watched *function = watched_at(hooks, own, *entry);
		if (!function->refusal && !map_get(&inner_parts, *entry))
			watch(hooks, function, NULL);
	}
}

void watch_asked_functions(struct hook_set *hooks)
{
	scoped(map_deinit) struct map seen = { 0 };
	hooks->asked.count = 0;
	for (size_t i = 0; i < hooks->asked_count; i++) {
		uint64_t destination = hooks->update->tail_destinations.items[i];
		struct watched *function = function_entered_at(hooks, destination);
		vec_push(&hooks->asked, (struct asked_function){ destination, function });
		if (!map_get(&seen, (uintptr_t)function->hooks))
			watch_candidates(hooks, function->hooks);
		map_put(&seen, (uintptr_t)function->hooks, true);
		if (!function->refusal)
			watch(hooks, function, hooks->may_ask);
	}
}
