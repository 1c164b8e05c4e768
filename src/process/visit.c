/* Makes a visit to a process, again and again if need be, and asks the process what only it knows. */
#include "base/quantity.h"
#include "process/borrow.h"
#include "process/foothold.h"

#define VISIT_DEADLINE (10 * SECOND)

void visit_deinit(struct visit *visit)
{
	target_deinit(&visit->target);
	modules_deinit(&visit->modules);
	map_deinit(&visit->unrelocated);
	map_deinit(&visit->candidates);
	vec_deinit(&visit->rules);
	error_destroy(visit->trouble);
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
	return borrow_errand(target, ERRAND_RESOLVE,
			     (const uint64_t[3]){ call->module->bias + call->resolver }, -1, &call->result);
}

/* On the other occasions the process is new, or the thread that waits holds the loader's lock. */
static bool may_unload(const struct visit *visit)
{
	return visit->occasion == ON_ATTACH || visit->occasion == ON_USER_CHANGE;
}

static struct error *ask_resolver(struct visit *visit, const struct module *module, uint64_t resolver,
				  uint64_t *implementation)
{
	struct resolver_call call = { module, resolver, 0 };
	TRY(foothold_take(visit));
	TRY(may_unload(visit) ? borrow_alone(&visit->target, call_resolver, &call)
			      : call_resolver(&visit->target, &call));
	borrow_end(&visit->target);
	*implementation = (uint64_t)call.result;
	return NULL;
}

struct error *visit_choose_ifunc(void *context, struct object *object, uint64_t resolver, uint64_t *chosen)
{
	struct visit *visit = context;
	const struct module *module = modules_with(&visit->modules, object);
	uint64_t implementation = 0;
	if (!module_is_relocated(module, &visit->target, visit->occasion != ON_EXEC)) {
		map_put(&visit->unrelocated, (uintptr_t)object, true);
		return error_new(ERROR_NOT_READY, "%s is not relocated yet", object_path(object));
	}
	/* A slot that leads elsewhere may be that of a library which has been unloaded meanwhile. */
	bool is_known =
		module_read_ifunc(module, &visit->target, resolver, &implementation) &&
		(!may_unload(visit) || (implementation >= module->start && implementation < module->end));
	if (!visit->trouble && !is_known)
		visit->trouble = ask_resolver(visit, module, resolver, &implementation);
	if (visit->trouble)
		return error_new(ERROR_NOT_READY, "the process cannot be asked");
	return module_own_choice(module, implementation, chosen);
}

struct error *visit_attach(struct visit *visit, void *unused)
{
	(void)unused;
	TRY(visit_sync(visit));
	scoped(modules_deinit) struct modules now = { 0 };
	TRY(maps_read(visit->target.tid, &visit->target.maps));
	TRY(modules_find(&visit->target, &visit->probing->objects, &now));
	if (modules_hash(&now) == modules_hash(&visit->modules))
		return NULL;
	modules_deinit(&visit->modules);
	return visit_sync(visit);
}

struct attempt {
	const struct visit *model;
	pid_t tid;
	uint64_t patience;
	struct error *(*step)(struct visit *visit, void *context);
	void *context;
};

static struct error *run_attempt(void *context)
{
	const struct attempt *attempt = context;
	scoped(visit_deinit) struct visit visit = *attempt->model;
	visit.target = (struct target)TARGET_INIT;
	visit.target.patience = attempt->patience;
	TRY(target_open(attempt->tid, true, &visit.target));
	return attempt->step(&visit, attempt->context);
}

struct error *visit_patiently(const struct visit *model, pid_t tid,
			      struct error *(*step)(struct visit *, void *), void *context)
{
	struct attempt attempt = { model, tid, 2 * MILLISECOND, step, context };
	for (uint64_t deadline = monotonic_now() + VISIT_DEADLINE;;
	     attempt.patience += attempt.patience / 4) {
		struct error *error = episode_run(run_attempt, &attempt);
		/* One thread that has ended is not the end of the process. */
		struct procfs_stat stat;
		bool lives = error && error->kind == ERROR_GONE && procfs_stat(tid, &stat) &&
			     (!procfs_is_dead(&stat) || procfs_status_number(tid, "Threads", 0) > 1);
		if (!error || (error->kind != ERROR_NOT_READY && !lives) || monotonic_now() > deadline)
			return error;
		error_destroy(error);
		/* The thread that would not stop may be the parent of a vfork child that waits for Sonde. */
		follow_requests(model->probing, true);
		sleep_for(MIN(attempt.patience / 4, 50 * MILLISECOND));
	}
}
