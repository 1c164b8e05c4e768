/* The hooks that a process should have, module by module, and the patches that will serve them. */
#pragma once

#include "arch/patch.h"
#include "process/hooks/rules.h"
#include "resolve/code/object_code.h"
#include "runtime/hook.h"

/* One plan in one module. */
struct placement {
	const struct applied_rule *applied;
	struct bound_plan *bound;
	struct module *module;
	const char *refusal; /* why it is left out */
};

typedef VEC(struct placement) placement_list;

/* A function whose exits are hooked: one that a probe is on, or one that such a function tail-calls. */
struct watched {
	struct module_hooks *hooks;
	uint64_t entry;
	const struct code_function *code;
	const char *refusal;
	bool is_wanted;
	bool shares_exit; /* with another that is wanted */
	size_t opener_count;
	const struct hook_spec *opener;
	const struct watched *source; /* a function of its module that may jump to it, or NULL */
};

/* A destination of a jump that the runtime has asked about, and the function that it leads to. */
struct asked_function {
	uint64_t destination;
	struct watched *function;
};

struct hook_spec {
	uint64_t address;
	enum stub_moment moment;
	/* Its action. At a probe's site: ACTION_OPEN_CALL if the site opens one, and else ACTION_RECORD. */
	enum action_kind kind;
	bool is_loop; /* no hook: the branch is led past the hooks at `argument` */
	bool must_move;
	bool arrives;	/* it has taken over the ACTION_ARRIVE at its address, which saves a stub */
	bool is_silent; /* it opens a call only so that the call joins its nest */
	size_t order;
	const struct placement *placement; /* NULL unless it is a probe's site */
	const struct plan_site *site;
	struct watched *function;
	const struct code_exit *exit;
	uint64_t followed; /* run-time addresses, as in struct hook_jump */
	uint64_t unbound;
	uint64_t argument; /* or the action's operand, or an enum wrapper */
};

struct module_hooks {
	struct module *module;
	struct code *code;	    /* NULL until a hook is needed there */
	VEC(struct hook_spec) list; /* by address, then in the order that they run */
	VEC(struct patch_site) sites;
	patch_list patches;
	uint64_t differs_at;  /* a site where the running code is not the file's, or 0 */
	struct map refusals;  /* from addresses that cannot be patched, to why */
	struct map functions; /* from entry to struct watched */
	struct map settled;   /* the sites of the stage before, which must keep their patches */
};

struct hook_set {
	struct update *update;
	struct arena arena;
	struct module_hooks *modules; /* one for each of the update's */
	VEC(struct watched *) queue;
	VEC(const struct placement *) receivers; /* those that need no patch: see receivers.h */
	/* A function with a jump that can lead to one that is not hooked, or NULL. */
	const struct watched *may_ask;
	VEC(struct asked_function) asked;
	/* How many of the update's tail destinations are being hooked, and how many were in the stage before.
	 */
	size_t asked_count;
	size_t settled_count;
	/* System calls that could not be hooked, so that the runtime cannot rely on seeing them. */
	bool misses_clones;
	bool misses_execs;
	bool misses_user_changes;
	bool misses_loader;
	bool sees_loader;	       /* which a static program with no symbols does not even miss */
	const struct module *unhooked; /* has a call that can take memory away, and cannot be hooked */
};

static inline struct module_hooks *hooks_of(const struct hook_set *hooks, const struct module *module)
{
	return &hooks->modules[module - hooks->update->modules.list.items];
}

static inline const char *hooks_keep_message(struct hook_set *hooks, struct error *error)
{
	const char *message = error ? arena_strdup(&hooks->arena, error->message) : NULL;
	error_destroy(error);
	return message;
}

static inline uint64_t watched_address(const struct watched *function)
{
	return function->hooks->module->bias + function->entry;
}

static inline const char *refusal_at(const struct module_hooks *hooks, uint64_t address)
{
	return (const char *)map_get(&hooks->refusals, address);
}

/* Adds the hook, unless its address is known to be refused. */
static inline bool hooks_add(struct module_hooks *hooks, struct hook_spec spec)
{
	if (refusal_at(hooks, spec.address))
		return false;
	spec.order = hooks->list.count;
	vec_push(&hooks->list, spec);
	return true;
}

static inline struct error *hooks_load_code(struct module_hooks *hooks)
{
	return hooks->code ? NULL : object_code(hooks->module->object, &hooks->code);
}

/* The module's system call instructions, at any of which hooks_add() can then put a hook. */
static inline const struct object_syscalls *hooks_find_syscalls(struct module_hooks *hooks)
{
	const struct object_syscalls *found = object_syscalls(hooks->module->object);
	hooks->code = hooks->code ?: found->code;
	return found;
}
