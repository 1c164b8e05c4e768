#include "process/inject/ifunc.h"

#include "process/inject/injection.h"
#include "process/ptrace/remote_call.h"

struct resolver_call {
	const struct module *module;
	uint64_t resolver;
	int64_t result;
};

static struct error *call_resolver(struct target *target, void *context)
{
	struct resolver_call *call = context;
	TRY(module_check_loaded(call->module, target, call->resolver));
	TRY(maps_read(target->tid, &target->maps));
	if (!module_is_relocated(call->module, target, true))
		return error_new(ERROR_NOT_READY, "process %d keeps unloading %s", target->pid,
				 object_path(call->module->object));
	return remote_call(target, REMOTE_RESOLVE, (const uint64_t[3]){ call->module->bias + call->resolver },
			   -1, &call->result);
}

/* With those two causes the process is new, or the waiting thread holds the loader's lock. */
static bool may_unload(const struct update *update)
{
	return update->cause != ON_EXEC && update->cause != ON_LOADER;
}

static struct error *ask_resolver(struct update *update, const struct module *module, uint64_t resolver,
				  uint64_t *implementation)
{
	struct resolver_call call = { module, resolver, 0 };
	TRY(injection_ensure(update));
	TRY(may_unload(update) ? remote_run_alone(&update->target, call_resolver, &call)
			       : call_resolver(&update->target, &call));
	remote_end(&update->target);
	*implementation = (uint64_t)call.result;
	return NULL;
}

struct error *update_choose_ifunc(void *context, struct object *object, uint64_t resolver, uint64_t *chosen)
{
	struct update *update = context;
	const struct module *module = modules_with(&update->modules, object);
	uint64_t implementation = 0;
	if (!module_is_relocated(module, &update->target, update->cause != ON_EXEC)) {
		map_put(&update->unrelocated, (uintptr_t)object, true);
		return error_new(ERROR_NOT_READY, "%s is not relocated yet", object_path(object));
	}
	/* A slot that leads elsewhere may be that of a library which has been unloaded meanwhile. */
	bool is_known =
		module_read_ifunc(module, &update->target, resolver, &implementation) &&
		(!may_unload(update) || (implementation >= module->start && implementation < module->end));
	if (!update->ifunc_error && !is_known)
		update->ifunc_error = ask_resolver(update, module, resolver, &implementation);
	if (update->ifunc_error)
		return error_new(ERROR_NOT_READY, "the process cannot be asked");
	return module_own_choice(module, implementation, chosen);
}
