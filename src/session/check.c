/* Tries a probe before it becomes a rule. It opens its own objects, and so needs no lock. */
#include <string.h>

#include "process/discovery/inspection.h"
#include "resolve/place_event.h"
#include "session/engine.h"
#include "session/kernel/queries.h"

/* Only for advice, so a long list of pids is not worth reading to its end. */
#define SEARCHED_PROCESSES 16

struct error *engine_check_probe(const struct probe *probe, enum probe_use use,
				 const struct resolve_options *options, pid_t pid, bool *is_library)
{
	*is_library = false;
	if (probe_use_is_kernel(use))
		return kernel_check_probe(probe, use, options);
	scoped(process_inspection_destroy_at) struct process_inspection *inspection = NULL;
	scoped(object_destroy_at) struct object *file = NULL;
	struct resolve_scope scope = { .options = options };
	scoped_vec VEC(struct object *) objects = { 0 };
	struct object *named = NULL;
	if (pid)
		TRY(process_inspection_create(pid, &scope, &inspection));
	for (size_t i = 0; i < scope.object_count; i++) {
		vec_push(&objects, scope.objects[i]);
		if (!named && probe->object && object_is_named(scope.objects[i], probe->object))
			named = scope.objects[i];
	}
	if (!named && probe->object && strchr(probe->object, '/')) {
		TRY(object_open(probe->object, &file));
		vec_push(&objects, file);
		named = file;
	}
	*is_library = named ? object_soname(named) ||
				      (!object_interpreter(named) && strstr(object_path(named), ".so"))
			    : probe->object && strstr(probe->object, ".so");
	/* A name that was not found may be that of a file that some process loads later. */
	if (probe->object ? !named : !pid)
		return NULL;
	scope.objects = objects.items;
	scope.object_count = objects.count;
	scope.choose_ifunc = NULL;
	scoped(plan_set_deinit) struct plan_set plans = { 0 };
	scoped_error struct error *error = resolve_probe(probe, use, &scope, &plans);
	return error && error->kind != ERROR_NOT_READY ? take(error) : NULL;
}

static void search_program(void *search, const struct offering *program)
{
	for (size_t i = 0; i < program->event_count; i++)
		event_search_offer(search, program->events[i].name);
}

char *engine_check_spelling(struct engine *engine, const struct probe *probe, const struct id_set *pids,
			    const struct resolve_options *options)
{
	scoped(event_search_deinit) struct event_search search = { .nearest.wanted = probe->place.symbol };
	if (!pids->count)
		programs_list(engine_programs(engine), search_program, &search);
	for (size_t i = 0; i < MIN(pids->count, SEARCHED_PROCESSES) && !search.is_found; i++) {
		scoped(process_inspection_destroy_at) struct process_inspection *inspection = NULL;
		struct resolve_scope scope = { .options = options };
		if (!error_drop(process_inspection_create((pid_t)pids->ids[i], &scope, &inspection)))
			place_search_events(&scope, &search);
	}
	return event_search_advice(&search);
}
