/* Questions about the kernel's events, which change nothing. */
#include "session/kernel/queries.h"

#include "session/engine.h"
#include "session/kernel/contexts.h"
#include "session/kernel/sources.h"

struct error *kernel_check_probe(const struct probe *probe, enum probe_use use,
				 const struct resolve_options *options)
{
	scoped(kernel_sources_deinit) struct kernel_sources sources = { .is_dry_run = true };
	scoped(kernel_subscriptions_deinit) struct kernel_subscriptions subscriptions = { 0 };
	TRY(kernel_access_create(&sources.access));
	return kernel_subscriptions_make(&sources, probe, use, options, &subscriptions);
}

struct error *engine_list_kernel_events(bool system_calls, bool has_fields, offering_visitor *visit,
					void *context)
{
	scoped(kernel_sources_deinit) struct kernel_sources sources = { .is_dry_run = true };
	scoped_vec kernel_event_list events = { 0 };
	scoped_vec VEC(struct offered_event) offered = { 0 };
	TRY(kernel_access_create(&sources.access));
	TRY(kernel_events_list(sources.access, system_calls, &sources.arena, &events));
	vec_for_each(event, &events) {
		struct kernel_source *source = &(struct kernel_source){ .event = *event };
		/* A module's events go when it is unloaded. */
		if (event->kind == KERNEL_SYSTEM_CALL_EXIT ||
		    (has_fields && error_drop(kernel_sources_get(&sources, event, &source))))
			continue;
		vec_push(&offered, kernel_source_offer(source, &sources.arena));
		vec_last(&offered)->name = system_calls ? event->own_name : event->name;
	}
	visit(context, &(struct offering){ 0, "kernel", offered.items, offered.count });
	return NULL;
}

struct error *engine_check_kernel_context(const char *name)
{
	const struct kernel_context *context;
	return kernel_context_find(name, &context);
}
