#include "process/hooks/outcome.h"

#include "base/file.h"

#define SKIPPED_LISTED 10

/* The placements of one rule lie together, in the order of the rules. */
static const struct placement *end_of_rule(const placement_list *placements, const struct placement *from,
					   const struct applied_rule *applied)
{
	while (placements->count && from < placements->items + placements->count && from->applied == applied)
		from++;
	return from;
}

static struct error *cannot_patch(const struct plan *plan, const char *refusal)
{
	return error_new(ERROR_UNSUPPORTED,
			 "cannot patch %s in %s: %s; probe another instruction ('sonde probe --explain' "
			 "shows what a probe needs)",
			 plan->name, path_base_name(object_path(plan->objects[0])), refusal);
}

static struct error *check_rule(struct update *update, const struct placement *first,
				const struct placement *end)
{
	struct resolution *resolution = first->applied->resolution;
	const char *text = first->bound->rule->probe->text;
	scoped(buffer_deinit) struct buffer skipped = { 0 };
	size_t skipped_count = 0;
	error_destroy(take(resolution->refusal));
	for (const struct placement *placement = first; placement < end; placement++) {
		const struct plan *plan = placement->bound->plan;
		placement->bound->was_refused = placement->refusal;
		if (placement->refusal && !plan->is_optional && !resolution->refusal)
			resolution->refusal = probe_blame(first->bound->rule->probe,
							  cannot_patch(plan, placement->refusal));
		if (placement->refusal && plan->is_optional && skipped_count++ < SKIPPED_LISTED)
			buffer_format(&skipped, "\n  %s: %s", plan->name, placement->refusal);
	}
	if (skipped_count > SKIPPED_LISTED)
		buffer_format(&skipped, "\n  and %zu more, which 'sonde probe --explain' lists",
			      skipped_count - SKIPPED_LISTED);
	if (skipped_count == (size_t)(end - first))
		resolution->refusal =
			error_new(ERROR_UNSUPPORTED, "nothing that '%s' matches can be patched:%s", text,
				  buffer_text(&skipped));
	else if (skipped_count)
		probing_notice(update->probing,
			       "skipped %zu of the matches of '%s', which cannot be patched:%s",
			       skipped_count, text, buffer_text(&skipped));
	return update->is_strict ? take(resolution->refusal) : NULL;
}

struct error *outcome_check_refusals(struct update *update, const placement_list *placements)
{
	const struct placement *first = placements->items;
	vec_for_each(applied, &update->rules) {
		const struct placement *end = end_of_rule(placements, first, applied);
		if (first != end)
			TRY(check_rule(update, first, end));
		first = end;
	}
	return NULL;
}

static const struct error *tell_of(struct update *update, const struct applied_rule *applied)
{
	const struct resolution *resolution = applied->resolution;
	if (!resolution)
		return NULL;
	vec_for_each(remark, &resolution->plans.remarks)
		probing_notice(update->probing, "%s", *remark);
	/* With no OBJECT, a probe is simply not meant for the other programs that a command runs. */
	const struct error *error = resolution->error ? resolution->error : resolution->refusal;
	if (error && (resolution->refusal || applied->rule->given->probe->object)) {
		probing_notice(update->probing, "%s", error->message);
		if (resolution->refusal)
			applied->rule->given->note_gap(applied->rule->given, error->message);
	}
	return error;
}

static bool has_watched_loader(const struct update *update)
{
	vec_for_each(module, &update->modules.list) {
		if (module_is_system_code(&update->modules, module) &&
		    object_find_symbol(module->object, "_dl_debug_state", NULL))
			return true;
	}
	return false;
}

static const struct event_description *event_with_address(const struct placement *first,
							  const struct placement *end)
{
	for (; first != end; first++) {
		const struct plan *plan = first->bound->plan;
		for (size_t i = 0; i < PLAN_EVENT_COUNT; i++) {
			if (event_description_has_address(plan->events[i]))
				return plan->events[i];
		}
	}
	return NULL;
}

void outcome_report_objects(struct update *update, const placement_list *placements)
{
	struct procfs_stat stat = { 0 };
	procfs_stat(update->target.pid, &stat);
	struct loaded_objects loaded = { update->target.pid, &stat, &update->modules,
					 .is_watched = has_watched_loader(update) };
	const struct field backtrace = { "backtrace", type_backtrace() };
	const struct event_description with_backtrace = { .fields = &backtrace, .field_count = 1 };
	const struct placement *first = placements->items;
	vec_for_each(applied, &update->rules) {
		const struct placement *end = end_of_rule(placements, first, applied);
		loaded.has_sites = first != end;
		loaded.with_address = event_with_address(first, end);
		if (rule_answers_library(applied->rule->given, &update->modules)) {
			loaded.has_sites = true;
			loaded.with_address = &with_backtrace;
		}
		applied->rule->given->report_objects(applied->rule->given, &loaded);
		first = end;
	}
}

void outcome_report(struct update *update, const placement_list *placements, bool was_running,
		    const struct error *error)
{
	const struct placement *placement = placements->items;
	bool is_starting = update->cause == ON_EXEC || update->gave_up;
	struct procfs_stat stat = { 0 };
	procfs_stat(update->target.pid, &stat);
	vec_for_each(applied, &update->rules) {
		const struct error *problem = error ? error : tell_of(update, applied);
		struct rule_report report = { update->target.pid, &stat, 0, problem ? problem->message : NULL,
					      was_running || (applied->is_newcomer && !is_starting) };
		for (const struct placement *end = end_of_rule(placements, placement, applied);
		     placement != end; placement++)
			report.sites += error || placement->bound->was_refused
						? 0
						: placement->bound->plan->site_count;
		applied->rule->given->report(applied->rule->given, &report);
	}
}
