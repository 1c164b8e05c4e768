/* An engine's rule: its settings on the way to the processes, and their reports on the way back. */
#include <string.h>
#include <time.h>

#include "base/quantity.h"
#include "model/context.h"
#include "session/state.h"

#define EXITED_KEPT 16
/* Processes that have exited are looked for when the list has grown by this many. */
#define PRUNING_STEP 256

static struct error *buffers(struct probe_rule *given, struct buffer_owner owner, const struct map *mapped,
			     const struct shared_file **file, ino_t *former)
{
	return recorder_buffers(((struct engine_rule *)given)->recorder, owner, mapped, file, former);
}

static void lose(struct probe_rule *given, uint64_t count)
{
	recorder_lose(((struct engine_rule *)given)->recorder, count);
}

static struct error *declare(struct probe_rule *given, const struct event_description *event,
			     struct event_binding *binding)
{
	struct engine_rule *rule = (struct engine_rule *)given;
	struct event_description whole = *event;
	whole.context = rule->context_fields;
	whole.context_count = rule->context_count;
	return catalog_add(&rule->recorder->catalog, rule->source, &whole, binding);
}

/* A listing asks about the same processes for each of its rules. */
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

static void report(struct probe_rule *given, const struct rule_report *report)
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
	if (!known && report->sites) {
		if (rule->processes.count % PRUNING_STEP == PRUNING_STEP - 1)
			prune(rule);
		bool was_late = report->was_running && report->stat->start_time > rule->active_since;
		vec_push(&rule->processes,
			 (struct known_process){
				 { .pid = report->pid, .is_alive = true, .was_late = was_late },
				 report->stat->start_time });
		known = vec_last(&rule->processes);
	}
	if (known && report->sites) {
		known->shown.sites = report->sites;
		snprintf(known->shown.name, sizeof(known->shown.name), "%.15s", report->stat->name);
	}
}

static void report_objects(struct probe_rule *given, const struct loaded_objects *loaded)
{
	const struct engine_rule *rule = (struct engine_rule *)given;
	struct load_log *log = &rule->recorder->catalog.loads;
	if (!loaded)
		return load_log_lapse(log, 0);
	/* Its events are declared only when they are patched in. */
	load_log_expect(log, loaded->with_address);
	load_log_expect(log, &(struct event_description){ .context = rule->context_fields,
							  .context_count = rule->context_count });
	load_log_add_objects(log, clock_read(rule->recorder->clock), loaded);
}

static void note_gap(struct probe_rule *given, const char *reason)
{
	struct recorder *recorder = ((struct engine_rule *)given)->recorder;
	gap_log_add(&recorder->catalog.gaps, clock_read(recorder->clock), reason);
}

void rule_report_events(struct engine_rule *rule, const struct rule_report *outcome, bool is_shared)
{
	struct rule_report placed = *outcome;
	placed.problem = NULL;
	report(&rule->rule, &placed);
	scoped_lock(&rule->recorder->engine->status_lock);
	rule->is_shared |= is_shared;
	if (outcome->problem) {
		free(rule->event_problem);
		rule->event_problem = xstrdup(outcome->problem);
	}
}

struct engine_rule *engine_add_rule(struct recorder *recorder, const struct probe *probe, enum probe_use use)
{
	struct engine_rule *rule = xalloc(1, sizeof(*rule));
	rule->recorder = recorder;
	rule->source = catalog_add_source(&recorder->catalog);
	rule->rule = (struct probe_rule){ .probe = probe,
					  .use = use,
					  .geometry = recorder->catalog.geometry,
					  .channel = recorder,
					  .buffers = buffers,
					  .lose = lose,
					  .declare = declare,
					  .report = report,
					  .report_objects = report_objects,
					  .note_gap = note_gap };
	scoped_lock(&recorder->engine->lock);
	if (!recorder->rules.count && recorder->kind->apply)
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
	free(rule);
}

uint64_t rule_settings_hash(const struct rule_settings *settings)
{
	uint64_t hash = hash_number(1, settings->selection.all_processes);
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

static struct error *take_settings(struct engine_rule *rule, const struct rule_settings *settings)
{
	scoped_vec op_list ops = { 0 };
	scoped_vec VEC(struct field) fields = { 0 };
	for (size_t i = 0; i < settings->context_count; i++) {
		struct field field;
		if (texts_include(settings->contexts, i, settings->contexts[i]))
			continue;
		TRY(context_append(settings->contexts[i], &rule->arena, &ops, &field));
		vec_push(&fields, field);
	}
	rule->rule.context = ops_finish(&ops, &rule->arena);
	rule->context_fields = arena_copy_vec(&rule->arena, &fields);
	rule->context_count = fields.count;
	rule_take_selection(rule, &settings->selection);
	return NULL;
}

/* Now, as /proc/PID/stat gives a start. */
static uint64_t ticks_since_boot(void)
{
	struct timespec now;
	clock_gettime(CLOCK_BOOTTIME, &now);
	return ((uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec) /
	       (SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

struct error *engine_configure(struct engine_rule *rule, const struct rule_settings *settings)
{
	return rule->recorder->kind->configure(rule, settings);
}

struct error *user_rule_configure(struct engine_rule *rule, const struct rule_settings *settings)
{
	struct engine *engine = rule->recorder->engine;
	if (!settings->is_active)
		catalog_switch(&rule->recorder->catalog, rule->source, false);
	scoped_lock(&engine->lock);
	uint64_t hash = rule_settings_hash(settings);
	if (hash != rule->settings_hash) {
		size_t context_count = rule->context_count;
		struct program context = rule->rule.context;
		TRY(take_settings(rule, settings));
		rule->settings_hash = hash;
		rule->rule.generation += context_count != rule->context_count ||
					 program_hash(0, context) != program_hash(0, rule->rule.context);
		engine->rules_changed |= settings->is_active;
		rule->active_since = ticks_since_boot();
	}
	if (settings->is_active != rule->rule.is_active) {
		rule->rule.is_active = settings->is_active;
		engine_count_probe(rule);
		rule->active_since = ticks_since_boot();
		engine->rules_changed = true;
	}
	catalog_switch(&rule->recorder->catalog, rule->source, settings->is_active);
	if (rule->rule.use == PROBE_ON_EVENTS)
		programs_configure(engine->programs, rule);
	return NULL;
}

void engine_rule_status(struct engine_rule *rule, struct rule_status *status)
{
	*status = (struct rule_status){
		.recorded = recorder_count(rule->recorder, rule->source),
		.lost = catalog_losses(&rule->recorder->catalog, rule->source),
	};
	scoped_lock(&rule->recorder->engine->status_lock);
	status->was_placed = rule->was_placed;
	status->is_shared = rule->is_shared;
	const char *problem = rule->event_problem ? rule->event_problem : rule->problem;
	status->problem = xstrdup_or_null(problem);
	prune(rule);
	vec_for_each(process, &rule->processes)
		vec_push(&status->processes, process->shown);
}

void rule_status_deinit(struct rule_status *status)
{
	free(take(status->problem));
	vec_deinit(&status->processes);
}
