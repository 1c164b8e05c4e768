#include "session/kernel/sources.h"

#include "base/buffer.h"
#include "base/text.h"
#include "kernel/dump.h"
#include "kernel/prefilter.h"
#include "kernel/probes/machine.h"
#include "kernel/trial.h"
#include "session/kernel/contexts.h"
#include "session/programs/field_filter.h"

void kernel_sources_deinit(struct kernel_sources *sources)
{
	vec_for_each(each, &sources->all) {
		if ((*each)->is_probe)
			kernel_probe_remove(sources->access, (*each)->path);
		free((*each)->prefilter);
		vec_deinit(&(*each)->subscriptions);
	}
	vec_deinit(&sources->all);
	map_deinit(&sources->by_event);
	arena_deinit(&sources->arena);
	kernel_access_destroy_at(&sources->access);
}

static struct error *add_probe(struct kernel_sources *sources, const struct kernel_line *line,
			       struct kernel_source *source)
{
	char path[KERNEL_EVENT_PATH_SIZE];
	TRY(kernel_probe_add(sources->access, line, path));
	struct error *error = kernel_format_read(sources->access, path, &sources->arena, &source->format);
	if (error) {
		kernel_probe_remove(sources->access, path);
		return error;
	}
	source->path = arena_strdup(&sources->arena, path);
	source->is_probe = true;
	return NULL;
}

/* An event probe comes first, since kprobes can be switched off for the whole system. */
static struct error *probe_system_call(struct kernel_sources *sources, struct kernel_source *source)
{
	bool by_event = event_probes_keep_pointers(sources->access);
	enum kernel_probe_kind kind = by_event ? KERNEL_EVENT_PROBE : KERNEL_PROBE;
	if (sources->is_dry_run)
		return kernel_offers(sources->access, kind);
	scoped_free char *place = xformat("%s%s", by_event ? "syscalls.sys_enter_" : system_call_prefix,
					  source->event.own_name);
	scoped_free char *fetches = conversion_fetches(&source->event, &source->format, kind);
	return add_probe(sources, &(struct kernel_line){ kind, NULL, place, fetches }, source);
}

/* Where a system call's own event has only pointers, a probe fetches their text. */
static void choose_conversion(struct kernel_sources *sources, struct kernel_source *source)
{
	struct kernel_format own = source->format;
	const struct kernel_format *probed = NULL;
	scoped_free char *fetches = conversion_fetches(&source->event, &own, KERNEL_PROBE);
	scoped_error struct error *error = fetches ? probe_system_call(sources, source) : NULL;
	if (error)
		source->remark = arena_format(&sources->arena,
					      "the paths in system calls are recorded as pointers: %s",
					      error->message);
	else if (fetches)
		probed = sources->is_dry_run ? &own : &source->format;
	source->conversion = conversion_make(&source->event, &own, probed, &sources->arena);
}

static const struct kernel_field *subject_of(const struct kernel_source *source)
{
	if (!strcmp(source->path, "sched/sched_switch"))
		return kernel_format_field(&source->format, "next_pid");
	return starts_with(source->path, "sched/sched_wak") ? kernel_format_field(&source->format, "pid")
							    : NULL;
}

struct error *kernel_sources_get(struct kernel_sources *sources, const struct kernel_event *event,
				 struct kernel_source **source)
{
	uint64_t key = hash_text(0, event->path);
	*source = (struct kernel_source *)map_get(&sources->by_event, key);
	if (*source)
		return NULL;
	struct kernel_source *made = arena_new(&sources->arena, struct kernel_source);
	made->event = *event;
	made->path = event->path;
	if (event->kind == KERNEL_DUMP)
		made->format = kernel_dump_format(event->name);
	else
		TRY(kernel_format_read(sources->access, event->path, &sources->arena, &made->format));
	choose_conversion(sources, made);
	made->subject = subject_of(made);
	vec_push(&sources->all, made);
	map_put(&sources->by_event, key, (uintptr_t)made);
	*source = made;
	return NULL;
}

uint64_t kernel_sources_take_misses(struct kernel_sources *sources)
{
	scoped_free char *profile = NULL;
	uint64_t fresh = 0;
	vec_for_each(each, &sources->all) {
		struct kernel_source *source = *each;
		if (!source->definitions || !source->is_enabled ||
		    source->definitions->lines.items[source->line].is_loss_counter)
			continue;
		if (!profile && error_drop(kernel_read(sources->access, "kprobe_profile", &profile)))
			break;
		/* A line has the name without its group, the hits and the misses. */
		scoped_free char *name = xformat(" %s ", strchr(source->path, '/') + 1);
		char *line = strstr(profile, name);
		if (!line)
			continue;
		strtoull(line + strlen(name), &line, 10);
		uint64_t missed = MAX(strtoull(line, NULL, 10), source->missed);
		fresh += missed - source->missed;
		source->missed = missed;
	}
	return fresh;
}

struct offered_event kernel_source_offer(const struct kernel_source *source, struct arena *arena)
{
	const struct conversion *conversion = &source->conversion;
	struct offered_field *fields = arena_alloc(arena, conversion->count, sizeof(*fields));
	for (size_t i = 0; i < conversion->count; i++)
		fields[i] = (struct offered_field){ conversion->fields[i].name,
						    type_without_options(arena, conversion->fields[i].type),
						    true };
	return (struct offered_event){ source->event.name, NULL, USUAL_LOG_LEVEL, fields, conversion->count };
}

static struct error *subscribe_to_event(struct arena *arena, const struct expression *filter,
					struct kernel_source *source,
					struct kernel_subscriptions *subscriptions)
{
	struct event_description event = { .name = source->event.name,
					   .fields = source->conversion.fields,
					   .field_count = source->conversion.count };
	struct kernel_subscription subscription = { .source = source,
						    .event = arena_copy(arena, &event, 1, sizeof(event)) };
	if (filter) {
		TRY(error_prefix(field_filter_compile(filter, event.fields, event.field_count, arena,
						      &subscription.filter),
				 "cannot filter %s", event.name));
		subscription.prefilter = kernel_prefilter(subscription.filter, &source->conversion,
							  subscriptions->has_inner_ids, arena);
	}
	vec_push(&subscriptions->list, subscription);
	subscriptions->remark = subscriptions->remark ? subscriptions->remark : source->remark;
	return NULL;
}

/* As in LTTng, an event that lacks a field of the filter is not recorded. It is an error if all do. */
static struct error *subscribe_to_events(struct kernel_sources *sources, const struct probe *probe,
					 bool system_calls, struct kernel_subscriptions *subscriptions)
{
	scoped_vec kernel_event_list events = { 0 };
	scoped_error struct error *first = NULL;
	size_t unfit = 0;
	TRY(kernel_events_match(sources->access, probe, system_calls, &sources->arena, &events));
	vec_for_each(event, &events) {
		struct kernel_source *source;
		TRY(kernel_sources_get(sources, event, &source));
		scoped_error struct error *error =
			subscribe_to_event(&sources->arena, probe->filter, source, subscriptions);
		unfit += !!error;
		if (!first)
			first = take(error);
	}
	if (first && !subscriptions->list.count)
		return take(first);
	if (first && !subscriptions->remark)
		subscriptions->remark = arena_format(&sources->arena,
						     "the filter does not suit %zu of the %zu events of "
						     "'%s', which are left out: %s",
						     unfit, events.count, probe->text, first->message);
	return NULL;
}

static struct error *subscribe_to_line(struct kernel_sources *sources,
				       struct kernel_subscriptions *subscriptions, size_t index)
{
	const struct kernel_definition *line = &subscriptions->definitions.lines.items[index];
	if (sources->is_dry_run)
		return kernel_offers(sources->access, line->line.kind);
	struct kernel_source *source = arena_new(&sources->arena, struct kernel_source);
	TRY(add_probe(sources, &line->line, source));
	source->definitions = &subscriptions->definitions;
	source->line = index;
	vec_push(&sources->all, source);
	vec_push(&subscriptions->list, (struct kernel_subscription){ .source = source,
								     .prefilter = line->filter,
								     .event = line->event });
	return NULL;
}

static struct error *subscribe_to_lines(struct kernel_sources *sources,
					struct kernel_subscriptions *subscriptions)
{
	scoped(buffer_deinit) struct buffer remarks = { 0 };
	scoped_error struct error *first = NULL;
	vec_for_each(remark, &subscriptions->definitions.plans.remarks)
		buffer_format(&remarks, "%s%s", remarks.size ? "; " : "", *remark);
	for (size_t i = 0; i < subscriptions->definitions.lines.count; i++) {
		const struct kernel_definition *line = &subscriptions->definitions.lines.items[i];
		scoped_error struct error *error = subscribe_to_line(sources, subscriptions, i);
		if (error && !line->is_optional)
			return take(error);
		if (error)
			buffer_format(&remarks, "%sskipped %s: %s", remarks.size ? "; " : "", line->label,
				      error->message);
		first = first ? first : take(error);
	}
	subscriptions->remark = remarks.size ? arena_strdup(&sources->arena, buffer_text(&remarks)) : NULL;
	return subscriptions->list.count ? NULL : take(first);
}

struct error *kernel_subscriptions_make(struct kernel_sources *sources, const struct probe *probe,
					enum probe_use use, const struct resolve_options *options,
					struct kernel_subscriptions *subscriptions)
{
	TRY(kernel_contexts_check(probe->filter, &subscriptions->has_inner_ids));
	if (use == PROBE_ON_KERNEL_EVENTS || use == PROBE_ON_SYSTEM_CALLS)
		return subscribe_to_events(sources, probe, use == PROBE_ON_SYSTEM_CALLS, subscriptions);
	TRY(kernel_define(probe, use, options, sources->access, &subscriptions->definitions));
	return subscribe_to_lines(sources, subscriptions);
}

void kernel_subscriptions_deinit(struct kernel_subscriptions *subscriptions)
{
	vec_deinit(&subscriptions->list);
	kernel_definitions_deinit(&subscriptions->definitions);
	*subscriptions = (struct kernel_subscriptions){ 0 };
}
