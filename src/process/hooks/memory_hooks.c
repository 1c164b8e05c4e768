/* The hooks that direct reads depend on: one on each system call, in any object, that can take memory away.
 */
#include <sys/syscall.h>

#include "process/hooks/hook_set.h"
#include "resolve/code/object_code.h"
#include "runtime/readable.h"

/* The C library's own requests are for terminals and sockets. */
static bool is_of_interest(const struct module *module, const struct code_syscall *call)
{
	const struct symbol *generic =
		call->number == SYS_ioctl ? object_find_symbol(module->object, "ioctl", NULL) : NULL;
	if (generic)
		return call->address - generic->address < generic->size;
	return call->number == SYSCALL_UNKNOWN || call_concerns_memory(call->number);
}

static bool add_module(struct module_hooks *own)
{
	const struct object_syscalls *found = hooks_find_syscalls(own);
	if (!found->is_complete)
		return false;
	for (size_t i = 0; i < found->count; i++) {
		const struct code_syscall *call = &found->calls[i];
		struct hook_spec spec = { .address = call->address,
					  .moment = STUB_INSTEAD,
					  .kind = HOOK_MEMORY_CALL };
		if (is_of_interest(own->module, call) && !hooks_add(own, spec))
			return false;
	}
	return true;
}

void memory_hooks_add(struct hook_set *hooks)
{
	const struct modules *modules = &hooks->update->modules;
	scoped_free size_t *counts = xalloc(modules->list.count, sizeof(*counts));
	for (size_t i = 0; i < modules->list.count; i++)
		counts[i] = hooks->modules[i].list.count;
	for (size_t i = 0; !hooks->unhooked && i < modules->list.count; i++) {
		if (!add_module(&hooks->modules[i]))
			hooks->unhooked = hooks->modules[i].module;
	}
	/* Unless there are all of them, they are of no use. */
	for (size_t i = 0; hooks->unhooked && i < modules->list.count; i++)
		hooks->modules[i].list.count = counts[i];
}

uint64_t memory_hooks_hash(const struct update *update)
{
	uint64_t hash = 1;
	vec_for_each(module, &update->modules.list) {
		const struct object_syscalls *found = object_syscalls(module->object);
		if (found->is_complete && !found->count)
			continue;
		hash = hash_number(hash, module->bias);
		/* It may have been unloaded and loaded again, at the same address, while Sonde was stopped.
		 */
		if (module != update->modules.list.items && !module_is_system_code(&update->modules, module))
			hash = hash_number(hash, update->code_mapped);
	}
	return hash;
}
