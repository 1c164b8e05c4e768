/* A rule of user space: its settings, and the callbacks through which src/process reports on it. */
#include "base/quantity.h"
#include "model/context.h"
#include "session/aggregating/plans.h"
#include "session/user/state.h"

static void lose(struct probe_rule *given, uint64_t count)
{
	struct channel *first = catalog_channel(&((struct engine_rule *)given)->recorder->catalog, 0);
	__atomic_fetch_add(&first->header->rings[0].lost, count, __ATOMIC_SEQ_CST);
}

static void report_objects(struct probe_rule *given, const struct loaded_objects *loaded)
{
	const struct engine_rule *rule = (struct engine_rule *)given;
	struct load_log *log = &rule->recorder->catalog.loads;
	harvest_close_before_loads(&rule->recorder->user->harvest);
	if (!loaded)
		return load_log_stop_watching(log, 0);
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

static void aggregate_plan(struct probe_rule *given, struct plan *plan, struct arena *arena)
{
	const struct engine_rule *rule = (struct engine_rule *)given;
	struct plan_aggregation how = { rule->recorder->options.aggregation, given->context,
					rule->context_fields, rule->context_count,
					.keeps_calls = given->choice.depth };
	const struct plan recording = *plan;
	if (hit_choice_is_scope(&given->choice) || !plan_aggregate(plan, &how, arena))
		return;
	/* The events are declared all the same, since the reader checks the user's names against them. */
	bool has_names = how.aggregation->key_count || how.aggregation->measure_count;
	for (size_t i = 0; has_names && i < PLAN_EVENT_COUNT; i++) {
		if (recording.events[i])
			error_drop(given->declare(given, recording.events[i], &(struct event_binding){ 0 }));
	}
}

void user_rule_add(struct engine_rule *rule)
{
	rule->rule.adapt = rule->recorder->catalog.geometry.table_shift ? aggregate_plan : NULL;
	rule->rule.geometry = rule->recorder->catalog.geometry;
	rule->rule.channel = rule->recorder;
	rule->rule.buffers = user_rule_buffers;
	rule->rule.lose = lose;
	rule->rule.report = rule_report_process;
	rule->rule.report_objects = report_objects;
	rule->rule.note_gap = note_gap;
	probing_add_rule(rule->recorder->engine->probing, &rule->rule);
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
		if (rule->rule.is_active)
			engine_count_probe(rule);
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
