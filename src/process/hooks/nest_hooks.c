#include "process/hooks/nest_hooks.h"

#include <string.h>
#include <sys/syscall.h>

#include "arch/abi.h"
#include "resolve/elf/sections.h"
#include "runtime/nests.h"

typedef VEC(struct hook_spec) spec_list;

static const struct {
	const char *function;
	struct landing_hint landing;
} landings[] = {
	{ "longjmp", { .kind = LANDING_JUMP } },
	{ "_longjmp", { .kind = LANDING_JUMP } },
	{ "siglongjmp", { .kind = LANDING_JUMP } },
	{ "__longjmp_chk", { .kind = LANDING_JUMP } },
	/* A personality routine calls this for each frame that it enters, to clean up or to catch. */
	{ "_Unwind_SetIP", { .kind = LANDING_CONTEXT } },
	/* These are the first calls after a catch, and after pthread_exit() or a cancellation. */
	{ "__cxa_begin_catch", { .kind = LANDING_DONE } },
	{ "__call_tls_dtors", { .kind = LANDING_END } },
	{ "__nptl_deallocate_tsd", { .kind = LANDING_END } }, /* a static program may lack the one before */
};

/* A library's exports are tested first, which saves indexing the symbols of every one. */
static const struct symbol *find_function(struct object *object, const char *name)
{
	const struct symbol *symbol = object_soname(object) && !object_dynamic_symbol(object, name)
					      ? NULL
					      : object_find_symbol(object, name, NULL);
	return symbol && symbol->kind == SYMBOL_FUNCTION ? symbol : NULL;
}

/* An unwinder's context is private, but the code of the function that reads the member shows where it is. */
static uint32_t stack_offset_in_context(struct object *object)
{
	const struct symbol *getter = find_function(object, "_Unwind_GetCFA");
	if (!getter)
		return 0;
	struct cursor code = object_bytes_from(object, getter->address);
	return native_abi.getter_offset(code.at, cursor_left(&code));
}

static void list_landings(struct object *object, spec_list *specs)
{
	for (size_t i = 0; i < COUNT_OF(landings); i++) {
		const struct symbol *symbol = find_function(object, landings[i].function);
		struct landing_hint landing = landings[i].landing;
		if (symbol && landing.kind == LANDING_CONTEXT)
			landing.offset = stack_offset_in_context(object);
		if (!symbol || (landing.kind == LANDING_CONTEXT && !landing.offset))
			continue;
		vec_push(specs, (struct hook_spec){ symbol->address, STUB_BEFORE, .kind = ACTION_LANDING });
		memcpy(&vec_last(specs)->argument, &landing, sizeof(landing));
	}
}

/* The function has a section to itself, so it is found even in a stripped program with a static libsonde. */
static void list_query(struct object *object, spec_list *specs)
{
	Elf_Scn *section = section_named(object_elf(object), SCOPE_QUERY_SECTION);
	GElf_Shdr header;
	if (section && gelf_getshdr(section, &header))
		vec_push(specs, (struct hook_spec){ header.sh_addr, STUB_BEFORE, .kind = ACTION_ANSWER });
}

static bool has_nests(const struct update *update)
{
	vec_for_each(applied, &update->rules) {
		if (applied->rule->given->choice.nest)
			return true;
	}
	return false;
}

static void list_hooks(const struct update *update, struct object *object, spec_list *specs)
{
	bool has_scoped_events = false;
	vec_for_each(applied, &update->rules) {
		const struct probe_rule *given = applied->rule->given;
		has_scoped_events |= given->choice.within && given->use == PROBE_ON_EVENTS;
	}
	if (has_nests(update))
		list_landings(object, specs);
	if (has_scoped_events)
		list_query(object, specs);
}

/* A child is handed its scopes by the hooks around clone(). The other call that forks has none so far. */
static void add_plain_forks(struct module_hooks *own)
{
	const struct code_syscall *calls = NULL;
	size_t count = 0;
	code_syscalls(own->code, &calls, &count);
	for (size_t i = 0; i < count; i++) {
		if (calls[i].number != MACHINE_SYS_fork || calls[i].next_is_target)
			continue;
		hooks_add(own,
			  (struct hook_spec){ calls[i].address, STUB_BEFORE, .kind = ACTION_SYSTEM_CALL });
		hooks_add(own,
			  (struct hook_spec){ calls[i].next, STUB_BEFORE, .kind = ACTION_AFTER_SYSTEM_CALL,
					      .argument = MACHINE_SYS_fork });
	}
}

void nest_hooks_add(struct hook_set *hooks)
{
	const struct update *update = hooks->update;
	for (struct module_hooks *own = hooks->modules; own < hooks->modules + update->modules.list.count;
	     own++) {
		scoped_vec spec_list specs = { 0 };
		list_hooks(update, own->module->object, &specs);
		if (has_nests(update) && own->code && module_is_system_code(&update->modules, own->module))
			add_plain_forks(own);
		vec_for_each(spec, &specs) {
			bool is_hooked = !error_drop(hooks_load_code(own)) &&
					 !error_drop(code_check_instruction(own->code, spec->address)) &&
					 hooks_add(own, *spec);
			/* Without a landing, the runtime still goes by the stack. */
			if (!is_hooked && spec->kind == ACTION_ANSWER)
				probing_note_gap(
					update->probing, update->target.tid,
					"cannot hook libsonde in %s, so its tracepoints are never --within a "
					"call",
					object_path(own->module->object));
		}
	}
}

uint64_t nest_hooks_hash(const struct update *update)
{
	uint64_t hash = 0;
	vec_for_each(module, &update->modules.list) {
		scoped_vec spec_list specs = { 0 };
		list_hooks(update, module->object, &specs);
		vec_for_each(spec, &specs)
			hash = hash_number(hash, module->bias + spec->address);
	}
	return hash;
}
