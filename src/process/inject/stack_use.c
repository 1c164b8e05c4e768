/*
 * When the frame of an open call is used again, the call was either unwound, or is suspended in a coroutine
 * whose stack has been copied away. Nothing at that moment shows which, so the runtime goes by what the
 * process's objects are seen to use: see runtime/copied_stacks.c.
 */
#include "process/inject/stack_use.h"

#include <string.h>

struct stack_use {
	bool unwinds;
	bool copies;
};

/* Every unwinder of exceptions imports one of the last two, also where it is linked statically. */
static const char *const unwinding_imports[] = { "longjmp",	   "_longjmp",	 "siglongjmp",
						 "__longjmp_chk",  "setcontext", "_dl_find_object",
						 "dl_iterate_phdr" };
/* OCaml needs no library to raise an exception. */
static const char *const unwinding_functions[] = { "caml_raise" };
/* Those of greenlet, Stackless Python, libaco and libco. */
static const char *const copying_functions[] = { "PyInit__greenlet", "PyTasklet_New", "aco_resume",
						 "_Z9co_resumeP13stCoRoutine_t" };

static bool imports_any(struct object *object, const char *const *names, size_t name_count)
{
	size_t count;
	const struct object_slot *slots = object_slots(object, &count);
	for (size_t i = 0; i < count; i++) {
		for (size_t j = 0; slots[i].name && j < name_count; j++) {
			if (!strcmp(slots[i].name, names[j]))
				return true;
		}
	}
	return false;
}

/* A library's exports are enough, which saves indexing the symbols of every one. */
static bool defines_any(struct object *object, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (object_soname(object) ? object_dynamic_symbol(object, names[i]) != 0
					  : object_find_symbol(object, names[i], NULL) != NULL)
			return true;
	}
	return false;
}

static const struct stack_use *stack_use_of(struct object *object)
{
	struct stack_use *use = object_part(object, OBJECT_PART_STACK_USE);
	if (use)
		return use;
	use = xalloc(1, sizeof(*use));
	use->unwinds = imports_any(object, unwinding_imports, COUNT_OF(unwinding_imports)) ||
		       defines_any(object, unwinding_functions, COUNT_OF(unwinding_functions));
	use->copies = defines_any(object, copying_functions, COUNT_OF(copying_functions));
	object_set_part(object, OBJECT_PART_STACK_USE, use, free);
	return use;
}

struct error *stack_use_tell(struct update *update)
{
	const struct modules *modules = &update->modules;
	/* A static program imports nothing, and so shows nothing. */
	bool unwinds = modules->unreadable.count || module_is_system_code(modules, modules->list.items);
	bool copies = false;
	vec_for_each(module, &modules->list) {
		const struct stack_use *use = stack_use_of(module->object);
		unwinds |= use->unwinds && !module_is_system_code(modules, module);
		copies |= use->copies;
	}
	TRY(TARGET_SET(&update->target, settings.cannot_unwind, &(bool){ !unwinds }));
	/* The runtime may have found out for itself, so this is never taken back. */
	return copies ? TARGET_SET(&update->target, settings.copies_stacks, &copies) : NULL;
}
