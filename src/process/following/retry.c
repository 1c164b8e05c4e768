/* Makes a visit to a process, again and again if need be, and asks the process what only it knows. */
#include "base/quantity.h"
#include "process/inject/injection.h"
#include "process/ptrace/remote_call.h"

#define RETRY_DEADLINE (10 * SECOND)

void update_deinit(struct update *update)
{
	target_deinit(&update->target);
	modules_deinit(&update->modules);
	map_deinit(&update->unrelocated);
	map_deinit(&update->candidates);
	vec_deinit(&update->rules);
	error_destroy(update->ifunc_error);
}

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

/* On the other occasions the process is new, or the thread that waits holds the loader's lock. */
static bool may_unload(const struct update *update)
{
	return update->cause == ON_ATTACH || update->cause == ON_USER_CHANGE;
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

struct error *update_attach(struct update *update, void *unused)
{
	(void)unused;
	TRY(update_process(update));
	scoped(modules_deinit) struct modules now = { 0 };
	TRY(maps_read(update->target.tid, &update->target.maps));
	TRY(modules_find(&update->target, &update->probing->objects, &now));
	if (modules_hash(&now) == modules_hash(&update->modules))
		return NULL;
	modules_deinit(&update->modules);
	return update_process(update);
}

struct attempt {
	const struct update *initial;
	pid_t tid;
	uint64_t stop_timeout;
	struct error *(*work)(struct update *update, void *context);
	void *context;
};

static struct error *run_attempt(void *context)
{
	const struct attempt *attempt = context;
	scoped(update_deinit) struct update update = *attempt->initial;
	update.target = (struct target)TARGET_INIT;
	update.target.stop_timeout = attempt->stop_timeout;
	TRY(target_open(attempt->tid, true, &update.target));
	return attempt->work(&update, attempt->context);
}

struct error *update_with_retries(const struct update *initial, pid_t tid,
				  struct error *(*work)(struct update *, void *), void *context)
{
	struct attempt attempt = { initial, tid, 2 * MILLISECOND, work, context };
	for (uint64_t deadline = monotonic_now() + RETRY_DEADLINE;;
	     attempt.stop_timeout += attempt.stop_timeout / 4) {
		struct error *error = ptrace_session_run(run_attempt, &attempt);
		/* One thread that has ended is not the end of the process. */
		struct procfs_stat stat;
		bool lives = error && error->kind == ERROR_GONE && procfs_stat(tid, &stat) &&
			     (!procfs_is_dead(&stat) || procfs_status_number(tid, "Threads", 0) > 1);
		if (!error || (error->kind != ERROR_NOT_READY && !lives) || monotonic_now() > deadline)
			return error;
		error_destroy(error);
		/* The thread that would not stop may be the parent of a vfork child that waits for Sonde. */
		follow_requests(initial->probing, true);
		sleep_for(MIN(attempt.stop_timeout / 4, 50 * MILLISECOND));
	}
}
