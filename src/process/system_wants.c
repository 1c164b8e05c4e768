/* The hooks that every traced process gets: on the system calls, in any object, that make threads, children
 * and sandboxes, change the user or drop pages, and in the loader. */
#include <gelf.h>
#include <link.h>
#include <string.h>
#include <sys/syscall.h>

#include "process/initialiser.h"
#include "process/unwinders.h"
#include "process/wants.h"
#include "runtime/users.h"

static bool is_clone(int64_t number)
{
	return number == SYS_vfork || number == SYS_clone || number == SYS_clone3;
}

static bool is_exec(int64_t number)
{
	return number == SYS_execve || number == SYS_execveat;
}

/* A variable number can be any of these, except in a loader that is not also the C library, as musl's is. */
static bool is_of_interest(const struct module *module, int64_t number)
{
	return is_clone(number) || is_exec(number) || call_changes_user(number) || number == SYS_prctl ||
	       number == SYS_seccomp || number == SYS_arch_prctl || number == SYS_unshare ||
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

static void add_system_call(struct wants *wants, struct module_wants *own, const struct code_syscall *call)
{
	int64_t number = call->number;
	struct want before = { .address = call->address, .moment = STUB_BEFORE, .kind = HOOK_SYSTEM_CALL };
	struct want after = { .address = call->next,
			      .moment = STUB_BEFORE,
			      .kind = HOOK_AFTER_SYSTEM_CALL,
			      .argument = (uint64_t)number };
	if (is_of_interest(own->module, number) && !wants_add(own, before)) {
		wants->misses_clones |= is_clone(number);
		wants->misses_execs |= is_exec(number);
		wants->misses_user_changes |= call_changes_user(number);
	}
	/* Only the C library registers an area for every thread. */
	bool is_rseq = number == SYS_rseq && module_is_system_code(&wants->visit->modules, own->module);
	/* Without this one the runtime only stays careful for longer. */
	if ((is_clone(number) || is_rseq) && !call->next_is_target)
		wants_add(own, after);
}

/* Those that a program or library makes without the C library. */
static void add_inline_calls(struct wants *wants, struct module_wants *own)
{
	const struct object_syscalls *found = wants_find_syscalls(own);
	for (size_t i = 0; i < found->count; i++)
		add_system_call(wants, own, &found->calls[i]);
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
	wants->misses_clones = wants->misses_execs = wants->misses_user_changes = wants->misses_loader =
		false;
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
		if (!module_is_system_code(&visit->modules, own->module)) {
			add_inline_calls(wants, own);
			continue;
		}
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
		if (module_is_system_code(&visit->modules, module) || has_calls_of_interest(module))
			hash = hash_number(hash, module->bias);
	}
	return hash;
}
