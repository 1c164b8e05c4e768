/* What rules of both kinds share: their creation, and the status that they report. */

#include "base/quantity.h"
#include "session/skips.h"
#include "session/state.h"

#define EXITED_KEPT 16
/* Processes that have exited are looked for when the list has grown by this many. */
#define PRUNING_INTERVAL 256

static struct error *declare(struct probe_rule *given, const struct event_description *event,
			     struct event_binding *binding)
{
	struct engine_rule *rule = (struct engine_rule *)given;
	struct event_description whole = *event;
	whole.context = rule->context_fields;
	whole.context_count = rule->context_count;
	if (event->count_note && hit_choice_is_scope(&given->choice)) {
		scoped_free char *reason =
			xformat("--within '%s' misses some calls: %s", given->probe->text, event->count_note);
		given->note_gap(given, reason);
	} else if (event->count_note) {
		scoped_lock(&rule->recorder->engine->status_lock);
		rule->count_note = rule->count_note ?: xstrdup(event->count_note);
	}
	return catalog_add(&rule->recorder->catalog, rule->source, &whole, binding);
}

/* The answer is cached briefly, since a listing asks about the same processes for each of its rules. */
static bool still_lives(const struct known_process *process)
{
	static __thread struct {
		pid_t pid;
		uint64_t start_time;
		uint64_t seen;
	} recent[1024];
	__auto_type entry = &recent[(size_t)process->shown.pid % COUNT_OF(recent)];
	uint64_t now = monotonic_now();
	struct procfs_stat stat;
	if (entry->pid == process->shown.pid && entry->start_time == process->start_time &&
	    now - entry->seen < 100 * MILLISECOND)
		return true;
	if (!procfs_stat(process->shown.pid, &stat) || stat.start_time != process->start_time ||
	    (procfs_is_dead(&stat) && procfs_status_number(process->shown.pid, "Threads", 0) <= 1))
		return false;
	*entry = (__typeof__(*entry)){ process->shown.pid, process->start_time, now };
	return true;
}

static void prune(struct engine_rule *rule)
{
	size_t exited = 0;
	vec_for_each(process, &rule->processes) {
		process->shown.is_alive = process->shown.is_alive && still_lives(process);
		exited += !process->shown.is_alive;
	}
	vec_remove_if(process, &rule->processes, !process->shown.is_alive && exited-- > EXITED_KEPT);
}

void rule_report_process(struct probe_rule *given, const struct rule_report *report)
{
	struct engine_rule *rule = (struct engine_rule *)given;
	struct known_process *known = NULL;
	scoped_lock(&rule->recorder->engine->status_lock);
	rule->was_placed |= report->sites > 0;
	/* A probe with no OBJECT fails in every other program, which says nothing once it has been placed. */
	if (report->problem && (given->probe->object || !rule->was_placed)) {
		free(rule->problem);
		rule->problem = xstrdup(report->problem);
	} else if (report->sites && !given->probe->object) {
		free(take(rule->problem));
	}
	vec_for_each(process, &rule->processes)
		known = process->shown.pid == report->pid && process->start_time == report->stat->start_time
				? process
				: known;
	bool is_new = !known;
	/* A program announces its tracepoints, so one that has none yet has missed nothing. */
	if (report->was_running && (given->use != PROBE_ON_EVENTS || (is_new && report->sites)))
		rule_note_latecomer(rule, report->pid, report->stat->name);
	if (is_new && report->sites) {
		if (rule->processes.count % PRUNING_INTERVAL == PRUNING_INTERVAL - 1)
			prune(rule);
		bool was_late = report->was_running && report->stat->start_time > rule->active_since;
		vec_push(&rule->processes,
			 (struct known_process){
				 { .pid = report->pid, .is_alive = true, .was_late = was_late },
				 report->stat->start_time });
		known = vec_last(&rule->processes);
	}
	if (known && report->sites) {
		if (is_new ||
		    strncmp(known->shown.name, report->stat->name, sizeof(known->shown.name) - 1) != 0)
			death_watch_add(&rule->recorder->engine->deaths, rule->recorder, report->pid,
					report->stat, true);
		known->shown.sites = report->sites;
		snprintf(known->shown.name, sizeof(known->shown.name), "%.15s", report->stat->name);
	}
}

void rule_report_events(struct engine_rule *rule, bool was_placed, bool is_shared, const char *problem)
{
	scoped_lock(&rule->recorder->engine->status_lock);
	rule->was_placed |= was_placed;
	rule->is_shared |= is_shared;
	if (problem) {
		free(rule->event_problem);
		rule->event_problem = xstrdup(problem);
	}
}

struct engine_rule *engine_add_rule(struct recorder *recorder, const struct probe *probe, enum probe_use use)
{
	struct engine_rule *rule = xalloc(1, sizeof(*rule));
	rule->recorder = recorder;
	rule->source = catalog_add_source(&recorder->catalog);
	rule->rule = (struct probe_rule){ .probe = probe, .use = use, .declare = declare };
	scoped_lock(&recorder->engine->lock);
	if (!recorder->rules.count)
		vec_push(&recorder->engine->recorders, recorder);
	vec_push(&recorder->rules, rule);
	recorder->kind->add_rule(rule);
	return rule;
}

void rule_destroy(struct engine_rule *rule)
{
	arena_deinit(&rule->arena);
	vec_deinit(&rule->processes);
	free(rule->problem);
	free(rule->event_problem);
	free(rule->count_note);
	free(rule);
}

uint64_t rule_settings_hash(const struct rule_settings *settings)
{
	uint64_t hash = hash_number(1, settings->selection.all_processes);
	for (size_t i = 0; i < SELECTION_SERVICES && settings->selection.services[i]; i++)
		hash = hash_number(hash, process_set_mark(settings->selection.services[i]));
	for (size_t i = 0; i < settings->context_count; i++)
		hash = hash_text(hash, settings->contexts[i]);
	for (const struct id_set *set = settings->selection.sets;
	     set < settings->selection.sets + ATTRIBUTE_COUNT; set++)
		hash = hash_bytes(hash_number(hash, set->is_limited), set->ids,
				  set->is_limited ? set->count * sizeof(*set->ids) : 0);
	return hash;
}

void rule_take_selection(struct engine_rule *rule, const struct selection *selection)
{
	rule->rule.selection = *selection;
	for (struct id_set *set = rule->rule.selection.sets;
	     set < rule->rule.selection.sets + ATTRIBUTE_COUNT; set++)
		set->ids = arena_copy(&rule->arena, set->ids, set->is_limited ? set->count : 0,
				      sizeof(*set->ids));
}

/* A rule is not in force while it is off, nor from a change of its settings until that has been applied. */
static void note_configuration(struct engine_rule *rule, const struct rule_settings *settings, bool is_done)
{
	struct engine *engine = rule->recorder->engine;
	scoped_lock(&engine->lock);
	scoped_lock(&engine->status_lock);
	rule->is_configured_on = settings->is_active && is_done;
	rule->is_in_force &= settings->is_active && rule_settings_hash(settings) == rule->settings_hash;
}

struct error *engine_configure(struct engine_rule *rule, const struct rule_settings *settings)
{
	/* A death that came while the rule was on belongs in its trace. */
	if (!settings->is_active)
		death_watch_collect(&rule->recorder->engine->deaths);
	/* Switching off must not wait for the engine's lock. */
	if (settings->is_active)
		note_configuration(rule, settings, false);
	struct error *error = rule->recorder->kind->configure(rule, settings);
	note_configuration(rule, settings, !error);
	return error;
}

void engine_rule_status(struct engine_rule *rule, struct rule_status *status)
{
	*status = (struct rule_status){
		.recorded = recorder_count(rule->recorder, rule->source),
		.lost = catalog_losses(&rule->recorder->catalog, rule->source),
		.skipped = skips_count(&rule->recorder->catalog, rule->source),
	};
	scoped_lock(&rule->recorder->engine->status_lock);
	status->was_placed = rule->was_placed;
	status->is_shared = rule->is_shared;
	const char *problem = rule->event_problem ? rule->event_problem : rule->problem;
	status->problem = xstrdup_or_null(problem);
	status->count_note = xstrdup_or_null(rule->count_note);
	prune(rule);
	vec_for_each(process, &rule->processes)
		vec_push(&status->processes, process->shown);
}

void rule_status_deinit(struct rule_status *status)
{
	free(take(status->problem));
	free(take(status->count_note));
	vec_deinit(&status->processes);
}
