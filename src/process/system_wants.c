/* The hooks that every traced process gets: on the system calls that make threads, children and sandboxes,
 * and in the loader. */
#include <gelf.h>
#include <link.h>
#include <string.h>
#include <sys/syscall.h>

#include "process/initialiser.h"
#include "process/unwinders.h"
#include "process/wants.h"

static bool is_clone(int64_t number)
{
	return number == SYS_vfork || number == SYS_clone || number == SYS_clone3;
}

static bool is_exec(int64_t number)
{
	return number == SYS_execve || number == SYS_execveat;
}

/* Where a library has syscall(), its other calls by a variable number are its own, and of no interest. */
static bool may_be_any_call(const struct module *module, const struct code_syscall *call)
{
	const struct symbol *generic = object_find_symbol(module->object, "syscall", NULL);
	return call->number == SYSCALL_UNKNOWN &&
	       (generic ? call->address - generic->address < generic->size : !module->is_loader);
}

static void add_system_call(struct wants *wants, struct module_wants *own, const struct code_syscall *call)
{
	int64_t number = call->number;
	struct want before = { .address = call->address, .moment = STUB_BEFORE, .kind = HOOK_SYSTEM_CALL };
	struct want after = { .address = call->next,
			      .moment = STUB_BEFORE,
			      .kind = HOOK_AFTER_SYSTEM_CALL,
			      .argument = (uint64_t)number };
	if (is_clone(number))
		wants->misses_clones |= !wants_add(own, before);
	else if (is_exec(number))
		wants->misses_execs |= !wants_add(own, before);
	else if (number == SYS_prctl || number == SYS_seccomp || number == SYS_arch_prctl ||
		 number == SYS_unshare || number == SYS_setns || number == SYS_mlockall ||
		 may_be_any_call(own->module, call))
		wants_add(own, before);
	/* Without this one the runtime only stays careful for longer. */
	if ((is_clone(number) || number == SYS_rseq) && !call->next_is_target)
		wants_add(own, after);
}

static bool add_meeting(struct module_wants *own, uint64_t address, uint64_t state)
{
	return address && !error_drop(wants_load_code(own)) &&
	       !error_drop(code_check_instruction(own->code, address)) &&
	       wants_add(own, (struct want){ .address = address,
					     .moment = STUB_BEFORE,
					     .kind = HOOK_LOADER,
					     .argument = state });
}

static bool add_loader_meeting(struct module_wants *own)
{
	const struct symbol *signal = object_find_symbol(own->module->object, "_dl_debug_state", NULL);
	const struct symbol *debug = object_find_symbol(own->module->object, "_r_debug", NULL);
	uint64_t state = debug ? own->module->bias + debug->address + offsetof(struct r_debug, r_state) : 0;
	return signal && add_meeting(own, signal->address, state);
}

/* Where no loader binds the unwinder's calls, they are diverted like any others: see unwinders.c. */
static void add_lookups(struct module_wants *own)
{
	struct object *object = own->module->object;
	for (enum lookup_function function = 0; function < LOOKUP_FUNCTIONS; function++) {
		const struct symbol *symbol =
			object_find_symbol(object, lookup_function_names[function], NULL);
		if (symbol && !code_entry_refusal(own->code, symbol->address))
			wants_add(own, (struct want){ .address = symbol->address,
						      .moment = STUB_AROUND,
						      .must_move = true,
						      .argument = function });
	}
}

void system_wants_add(struct wants *wants)
{
	const struct visit *visit = wants->visit;
	wants->misses_clones = wants->misses_execs = wants->misses_loader = false;
	for (struct module_wants *own = wants->modules; own < wants->modules + visit->modules.list.count;
	     own++) {
		struct object *object = own->module->object;
		if (map_get(&visit->unrelocated, (uintptr_t)object) &&
		    !add_meeting(own, initialiser_first(object), 0))
			probing_notice(visit->probing,
				       "%s has no initialiser to wait in, so its IFUNCs are probed only once "
				       "another "
				       "library is loaded; probe their implementations by name",
				       object_path(object));
		if (!module_is_system_code(&visit->modules, own->module))
			continue;
		const struct code_syscall *calls = NULL;
		size_t count = 0;
		if (error_drop(wants_load_code(own)))
			wants->misses_clones = wants->misses_execs = true;
		else
			code_syscalls(own->code, &calls, &count);
		for (size_t i = 0; i < count; i++)
			add_system_call(wants, own, &calls[i]);
		if (own->code && own == wants->modules && !own->module->is_loader)
			add_lookups(own);
		if (add_loader_meeting(own) || !own->module->is_loader)
			continue;
		/* With a loader that gives no sign, the program's first instruction is the last chance. */
		GElf_Ehdr header;
		wants->misses_loader = true;
		if (visit->occasion == ON_EXEC &&
		    gelf_getehdr(object_elf(wants->modules->module->object), &header))
			add_meeting(wants->modules, header.e_entry, 0);
	}
}

uint64_t system_wants_hash(const struct visit *visit)
{
	uint64_t hash = hash_number(visit->unrelocated.count, visit->occasion == ON_EXEC);
	vec_for_each(module, &visit->modules.list) {
		if (module_is_system_code(&visit->modules, module))
			hash = hash_number(hash, module->bias);
	}
	return hash;
}
