/*
 * An unwinder finds tables by calling _dl_find_object() or dl_iterate_phdr(). Registering tables with it
 * instead would take a lock and memory, at every later lookup too, and would reach only one of its copies.
 *
 * So those two calls are bound to the runtime, which passes on all that is not about Sonde's code. The slots
 * that the loader has bound already are changed, and so is the C library's dynamic symbol, from which it
 * binds the rest, in libraries that come later too. All of that is data, and stays when Sonde leaves, as a
 * thread may be in Sonde's code long after. A static program calls the two directly: see system_hooks.c.
 */
#include "process/inject/unwinders.h"

#include <string.h>

const char *const lookup_function_names[] = {
	[LOOKUP_FIND_OBJECT] = "_dl_find_object",
	[LOOKUP_ITERATE_PHDR] = "dl_iterate_phdr",
};

static void plan_slots(const struct modules *modules, const char *name, struct redirection change,
		       redirection_list *list)
{
	vec_for_each(module, &modules->list) {
		size_t count;
		const struct object_slot *slots = object_slots(module->object, &count);
		for (size_t i = 0; i < count; i++) {
			change.address = module->bias + slots[i].address;
			if (slots[i].name && !strcmp(slots[i].name, name))
				vec_push(list, change);
		}
	}
}

/* The order matters: the first change lets the runtime pass calls on, and the last marks the work as done. */
static void plan_function(const struct target *target, const struct modules *modules,
			  enum lookup_function function, redirection_list *list)
{
	const char *name = lookup_function_names[function];
	uint64_t own = TARGET_RUNTIME(target, lookups[function]);
	uint64_t original = frame_root_address(target) + offsetof(struct frame_root, originals[function]);
	vec_for_each(module, &modules->list) {
		uint64_t symbol = module_is_system_code(modules, module)
					  ? object_dynamic_symbol(module->object, name)
					  : 0;
		uint64_t field = module->bias + symbol + offsetof(Elf64_Sym, st_value);
		uint64_t value;
		if (!symbol || !target_read(target, field, &value, sizeof(value)))
			continue;
		/* If that leads to an earlier Sonde's runtime, that one goes on answering for itself. */
		uint64_t bound = module->bias + value;
		if (bound == own)
			return;
		vec_push(list, (struct redirection){ original, 0, bound });
		plan_slots(modules, name, (struct redirection){ .old = bound, .value = own }, list);
		vec_push(list, (struct redirection){ field, value, own - module->bias });
		return;
	}
}

void unwinders_plan(const struct target *target, const struct modules *modules, redirection_list *list)
{
	for (enum lookup_function function = 0; function < LOOKUP_FUNCTIONS; function++)
		plan_function(target, modules, function, list);
}
