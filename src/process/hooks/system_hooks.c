#include "process/hooks/system_hooks.h"

#include <gelf.h>
#include <link.h>
#include <sys/syscall.h>

#include "process/inject/unwinders.h"
#include "process/objects/initialiser.h"
#include "runtime/users.h"

static bool is_clone(int64_t number)
{
	return number == MACHINE_SYS_vfork || number == SYS_clone || number == SYS_clone3;
}

static bool is_exec(int64_t number)
{
	return number == SYS_execve || number == SYS_execveat;
}

/* A variable number can be any of these, except in a loader that is not also the C library, as musl's is. */
static bool is_of_interest(const struct module *module, int64_t number)
{
	return is_clone(number) || is_exec(number) || call_changes_user(number) || number == SYS_prctl ||
	       number == SYS_seccomp || number == MACHINE_SYS_arch_prctl || number == SYS_unshare ||
	       number == SYS_setns || number == SYS_madvise || number == SYS_mlockall ||
	       number == SYS_sigaltstack ||
	       (number == SYSCALL_UNKNOWN &&
		(!module->is_loader || object_find_symbol(module->object, "syscall", NULL)));
}

static bool has_calls_of_interest(const struct module *module)
{
	const struct object_syscalls *found = object_syscalls(module->object);
	for (size_t i = 0; i < found->count; i++) {
		if (is_of_interest(module, found->calls[i].number))
			return true;
	}
	return false;
}

static void add_system_call(struct hook_set *hooks, struct module_hooks *own, const struct code_syscall *call)
{
	int64_t number = call->number;
	struct hook_spec before = { .address = call->address,
				    .moment = STUB_BEFORE,
				    .kind = ACTION_SYSTEM_CALL };
	struct hook_spec after = { .address = call->next,
				   .moment = STUB_BEFORE,
				   .kind = ACTION_AFTER_SYSTEM_CALL,
				   .argument = (uint64_t)number };
	if (is_of_interest(own->module, number) && !hooks_add(own, before)) {
		hooks->misses_clones |= is_clone(number);
		hooks->misses_execs |= is_exec(number);
		hooks->misses_user_changes |= call_changes_user(number);
	}
	/* Only the C library registers an area for every thread. */
	bool is_rseq = number == SYS_rseq && module_is_system_code(&hooks->update->modules, own->module);
	/* This hook may fail: the runtime then only stays on its slow path for longer. */
	if ((is_clone(number) || is_rseq) && !call->next_is_target)
		hooks_add(own, after);
}

/* The system calls that a program or library makes without the C library. */
static void add_inline_calls(struct hook_set *hooks, struct module_hooks *own)
{
	const struct object_syscalls *found = hooks_find_syscalls(own);
	for (size_t i = 0; i < found->count; i++)
		add_system_call(hooks, own, &found->calls[i]);
}

static bool add_request_hook(struct module_hooks *own, uint64_t address, uint64_t state)
{
	return address && !error_drop(hooks_load_code(own)) &&
	       !error_drop(code_check_instruction(own->code, address)) &&
	       hooks_add(own, (struct hook_spec){ .address = address,
						  .moment = STUB_BEFORE,
						  .kind = ACTION_LOADER,
						  .argument = state });
}

static bool add_loader_hook(struct module_hooks *own)
{
	const struct symbol *signal = object_find_symbol(own->module->object, "_dl_debug_state", NULL);
	const struct symbol *debug = object_find_symbol(own->module->object, "_r_debug", NULL);
	uint64_t state = debug ? own->module->bias + debug->address + offsetof(struct r_debug, r_state) : 0;
	return signal && add_request_hook(own, signal->address, state);
}

/* A static program calls the unwinder's lookup functions directly, so they are patched: see unwinders.c. */
static void add_lookups(struct module_hooks *own)
{
	struct object *object = own->module->object;
	for (enum lookup_function function = 0; function < LOOKUP_FUNCTIONS; function++) {
		const struct symbol *symbol =
			object_find_symbol(object, lookup_function_names[function], NULL);
		if (symbol && !code_entry_refusal(own->code, symbol->address))
			hooks_add(own, (struct hook_spec){ .address = symbol->address,
							   .moment = STUB_AROUND,
							   .must_move = true,
							   .argument = function });
	}
}

static void add_stack_question(const struct update *update, struct module_hooks *own)
{
	uint64_t address = update->answers_library ? module_stack_question(own->module) : 0;
	struct hook_spec spec = { .address = address, .moment = STUB_BEFORE, .kind = ACTION_ANSWER_STACK };
	if (address && (error_drop(hooks_load_code(own)) || !hooks_add(own, spec)))
		probing_notice(update->probing,
			       "cannot hook libsonde in %s, so its tracepoints have no backtraces",
			       object_path(own->module->object));
}

void system_hooks_add(struct hook_set *hooks)
{
	const struct update *update = hooks->update;
	hooks->sees_loader = false;
	hooks->misses_clones = hooks->misses_execs = hooks->misses_user_changes = hooks->misses_loader =
		false;
	for (struct module_hooks *own = hooks->modules; own < hooks->modules + update->modules.list.count;
	     own++) {
		struct object *object = own->module->object;
		add_stack_question(update, own);
		if (map_get(&update->unrelocated, (uintptr_t)object) &&
		    !add_request_hook(own, initialiser_first(object), 0))
			probing_notice(update->probing,
				       "%s has no initialiser to wait in, so its IFUNCs are probed only once "
				       "another "
				       "library is loaded; probe their implementations by name",
				       object_path(object));
		if (!module_is_system_code(&update->modules, own->module)) {
			add_inline_calls(hooks, own);
			continue;
		}
		const struct code_syscall *calls = NULL;
		size_t count = 0;
		if (error_drop(hooks_load_code(own)))
			hooks->misses_clones = hooks->misses_execs = true;
		else
			code_syscalls(own->code, &calls, &count);
		for (size_t i = 0; i < count; i++)
			add_system_call(hooks, own, &calls[i]);
		if (own->code && own == hooks->modules && !own->module->is_loader)
			add_lookups(own);
		bool is_hooked = add_loader_hook(own);
		hooks->sees_loader |= is_hooked;
		if (is_hooked || !own->module->is_loader)
			continue;
		/* If the loader cannot be hooked, the program's entry point is the last place to wait. */
		GElf_Ehdr header;
		hooks->misses_loader = true;
		if (update->cause == ON_EXEC &&
		    gelf_getehdr(object_elf(hooks->modules->module->object), &header))
			add_request_hook(hooks->modules, header.e_entry, 0);
	}
}

uint64_t system_hooks_hash(const struct update *update)
{
	uint64_t hash = hash_number(update->unrelocated.count, update->cause == ON_EXEC);
	vec_for_each(module, &update->modules.list) {
		if (module_is_system_code(&update->modules, module) || has_calls_of_interest(module))
			hash = hash_number(hash, module->bias);
		if (update->answers_library && module_stack_question(module))
			hash = hash_number(hash, ~module->bias);
	}
	return hash;
}

/* In the C library only ioctl() itself matters, as its other ioctls are for terminals and sockets. */
static bool may_take_memory(const struct module *module, const struct code_syscall *call)
{
	const struct symbol *generic =
		call->number == SYS_ioctl ? object_find_symbol(module->object, "ioctl", NULL) : NULL;
	if (generic)
		return call->address - generic->address < generic->size;
	return call->number == SYSCALL_UNKNOWN || call_concerns_memory(call->number);
}

static bool add_memory_hooks(struct module_hooks *own)
{
	const struct object_syscalls *found = hooks_find_syscalls(own);
	if (!found->is_complete)
		return false;
	for (size_t i = 0; i < found->count; i++) {
		const struct code_syscall *call = &found->calls[i];
		struct hook_spec spec = { .address = call->address,
					  .moment = STUB_INSTEAD,
					  .kind = ACTION_MEMORY_CALL,
					  .argument = own->module->is_loader };
		if (may_take_memory(own->module, call) && !hooks_add(own, spec))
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
		if (!add_memory_hooks(&hooks->modules[i]))
			hooks->unhooked = hooks->modules[i].module;
	}
	/* These hooks are of no use unless all of them fit. */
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
		/* A library may have been loaded again at the same address while Sonde was stopped. */
		if (module != update->modules.list.items && !module_is_system_code(&update->modules, module))
			hash = hash_number(hash, update->code_mapped);
	}
	return hash;
}
