/* A rule's settings. All that can be wrong with a rule shows here, before anything is switched on. */
#include "session/kernel/state.h"

static struct error *prepare(struct engine_rule *rule)
{
	struct recorder *recorder = rule->recorder;
	struct kernel_subscriptions *subscriptions = &rule->kernel->subscriptions;
	struct error *error =
		kernel_subscriptions_make(&recorder->kernel->sources, rule->rule.probe, rule->rule.use,
					  &recorder->engine->resolve, subscriptions);
	if (error) {
		kernel_subscriptions_deinit(subscriptions);
		return error;
	}
	vec_for_each(subscription, &subscriptions->list)
		subscription->rule = rule;
	rule->kernel->is_prepared = true;
	rule_report_events(rule, false, false, subscriptions->remark);
	return NULL;
}

static struct error *take_contexts(struct engine_rule *rule, const struct rule_settings *settings)
{
	scoped_vec VEC(const struct kernel_context *) contexts = { 0 };
	scoped_vec VEC(struct field) fields = { 0 };
	for (size_t i = 0; i < settings->context_count; i++) {
		const struct kernel_context *context;
		bool is_taken = false;
		TRY(kernel_context_find(settings->contexts[i], &context));
		vec_for_each(taken, &contexts)
			is_taken |= *taken == context;
		if (is_taken)
			continue;
		vec_push(&contexts, context);
		vec_push(&fields, kernel_context_field(context, &rule->arena));
	}
	rule->kernel->contexts = arena_copy_vec(&rule->arena, &contexts);
	rule->context_fields = arena_copy_vec(&rule->arena, &fields);
	rule->context_count = fields.count;
	return NULL;
}

static struct error *prepare_backtraces(struct engine_rule *rule)
{
	struct kernel_rule *own = rule->kernel;
	own->has_backtraces = own->subscriptions.definitions.has_backtraces;
	for (size_t i = 0; i < rule->context_count; i++)
		own->has_backtraces |= own->contexts[i]->is_backtrace;
	struct error *error =
		own->has_backtraces ? kernel_prepare_backtraces(rule->recorder, &own->subscriptions) : NULL;
	own->is_wanted &= !error;
	return error;
}

static struct error *check_selection(const struct selection *selection)
{
	for (int attribute = ATTRIBUTE_UID; attribute < ATTRIBUTE_COUNT; attribute++) {
		if (selection->sets[attribute].is_limited)
			return error_new(ERROR_UNSUPPORTED, "the kernel's events cannot be chosen by user or "
							    "group; track processes by pid or vpid");
	}
	return NULL;
}

/* Drains first, so that what the kernel has recorded until now still counts. */
static void switch_off(struct recorder *recorder, struct engine_rule *const *rules, size_t count)
{
	uint64_t missed = kernel_sources_take_misses(&recorder->kernel->sources);
	scoped_lock(&recorder->lock);
	recorder_drain(recorder, false);
	recorder->kernel->streams.items[0].lost += missed;
	for (size_t i = 0; i < count; i++)
		rules[i]->kernel->is_on = rules[i]->kernel->is_wanted = false;
	recorder->kernel->is_changed = true;
}

struct error *kernel_rule_configure(struct engine_rule *rule, const struct rule_settings *settings)
{
	struct recorder *recorder = rule->recorder;
	uint64_t hash = rule_settings_hash(settings);
	scoped_lock(&recorder->engine->lock);
	if (!settings->is_active && rule->kernel->is_on)
		switch_off(recorder, &rule, 1);
	if (hash != rule->settings_hash) {
		TRY(check_selection(&settings->selection));
		TRY(take_contexts(rule, settings));
		rule_take_selection(rule, &settings->selection);
		rule->settings_hash = hash;
		recorder->kernel->is_changed |= settings->is_active;
	}
	if (!rule->kernel->is_prepared)
		TRY(prepare(rule));
	TRY(prepare_backtraces(rule));
	recorder->kernel->is_changed |= settings->is_active != rule->kernel->is_wanted;
	rule->kernel->is_wanted = settings->is_active;
	if (settings->awaited_exec) {
		scoped_lock(&recorder->lock);
		recorder->kernel->awaited_exec = (uint32_t)settings->awaited_exec;
	}
	return NULL;
}

void kernel_rules_silence(struct recorder *recorder)
{
	struct kernel_recorder *kernel = recorder->kernel;
	scoped_lock(&recorder->engine->lock);
	if (kernel->is_tracing)
		kernel->is_tracing = error_drop(kernel_instance_write(kernel->instance, "tracing_on", "0"));
	switch_off(recorder, recorder->rules.items, recorder->rules.count);
}
