/* Tries a probe before it becomes a rule. It opens its own objects, and so needs no lock. */
#include <string.h>

#include "process/discovery/inspection.h"
#include "session/engine.h"
#include "session/kernel/queries.h"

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
