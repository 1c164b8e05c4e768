#include "kernel/probes/lines.h"

struct error *kernel_define(const struct probe *probe, enum probe_use use,
			    const struct resolve_options *options, struct kernel_access *access,
			    struct kernel_definitions *definitions)
{
	struct definer definer = { probe, use, access, definitions, .scope.options = options };
	definer_vet_values(&definer);
	bool is_uprobe = use == PROBE_BY_UPROBE || use == PROBE_ON_UPROBE_CALLS;
	TRY(is_uprobe			       ? define_uprobes(&definer)
	    : probe->place.kind == PLACE_EVENT ? define_event_probe(&definer)
					       : define_kprobes(&definer));
	/* Its objects are closed. */
	vec_for_each(plan, &definitions->plans.plans) {
		plan->objects = NULL;
		plan->object_count = 0;
	}
	return NULL;
}

void kernel_definitions_deinit(struct kernel_definitions *definitions)
{
	kernel_calls_destroy(definitions->calls);
	vec_deinit(&definitions->lines);
	plan_set_deinit(&definitions->plans);
	arena_deinit(&definitions->arena);
	*definitions = (struct kernel_definitions){ 0 };
}
