/*
 * Gives each trigger's rule a watcher.
 *
 * A program that links libsonde serves only a few recorders, and sessions need those more. So rules on
 * tracepoints share watchers. A recorder writes an event once however many of its rules match it, so only
 * rules that can have no event in common go together. A rule cannot be taken out of a recorder: that of a
 * removed trigger is switched off, and stays until the watcher's last trigger has gone.
 */
#include "daemon/rules.h"
#include "daemon/trigger_state.h"

#define RULES_OF_ONE_WATCHER 64

struct watched_rule {
	struct daemon_rule *rule;
	struct daemon_trigger *trigger; /* NULL while the rule is being added, and once it is off */
	bool is_off;
	uint64_t lost;
};

struct pooled_watcher {
	struct watcher *watcher;
	size_t users;
	VEC(struct watched_rule) rules;
};

/* It goes by the text before the first special character, so it may say true needlessly. */
static bool may_overlap(const struct daemon_rule *rule, const struct daemon_rule *other)
{
	if (rule->use != PROBE_ON_EVENTS || other->use != PROBE_ON_EVENTS)
		return true;
	const char *globs[] = { rule->events->place.symbol, other->events->place.symbol };
	size_t plain[] = { strcspn(globs[0], "*?[\\"), strcspn(globs[1], "*?[\\") };
	if (strchr(globs[0], ',') || strchr(globs[1], ','))
		return true;
	if (!globs[0][plain[0]] && !globs[1][plain[1]])
		return !strcmp(globs[0], globs[1]);
	return !strncmp(globs[0], globs[1], MIN(plain[0], plain[1]));
}

static bool has_room_for(const struct pooled_watcher *pooled, const struct daemon_rule *rule)
{
	vec_for_each(watched, &pooled->rules) {
		if (!watched->is_off && may_overlap(rule, watched->rule))
			return false;
	}
	return rule->use == PROBE_ON_EVENTS && pooled->rules.items->rule->use == PROBE_ON_EVENTS &&
	       pooled->rules.count < RULES_OF_ONE_WATCHER;
}

/* Joins `fresh`, or without one, a watcher that has room. Returns whether it did. */
static bool join(struct triggers *triggers, struct daemon_trigger *trigger, struct watcher *fresh)
{
	scoped_lock(&triggers->lock);
	if (fresh) {
		trigger->pooled = xalloc(1, sizeof(*trigger->pooled));
		trigger->pooled->watcher = fresh;
		vec_push(&triggers->watchers, trigger->pooled);
	}
	vec_for_each(pooled, &triggers->watchers) {
		if (!trigger->pooled && has_room_for(*pooled, trigger->rule))
			trigger->pooled = *pooled;
	}
	if (!trigger->pooled)
		return false;
	trigger->pooled->users++;
	vec_push(&trigger->pooled->rules, (struct watched_rule){ .rule = trigger->rule });
	return true;
}

static struct watched_rule *entry_of(const struct daemon_trigger *trigger)
{
	struct watched_rule *watched = trigger->pooled->rules.items;
	while (watched->rule != trigger->rule)
		watched++;
	return watched;
}

static struct error *switch_rule(struct daemon *daemon, struct daemon_rule *rule, bool is_active)
{
	scoped(id_list_deinit) struct id_list pids = { 0 };
	struct rule_settings settings = { is_active, (const char *const *)rule->contexts.items,
					  rule->contexts.count,
					  .selection.all_processes = rule->all_processes };
	targets_narrow(&rule->targets, &settings.selection, &pids);
	settings.selection.sets[ATTRIBUTE_PID] =
		(struct id_set){ pids.is_limited, pids.ids.items, pids.ids.count };
	vec_for_each(scope, &rule->scopes)
		TRY(engine_configure(scope->running, &settings));
	TRY(engine_configure(rule->running, &settings));
	engine_apply(daemon->engine);
	return NULL;
}

struct error *watch_pool_add(struct daemon_trigger *trigger)
{
	struct triggers *triggers = &trigger->daemon->triggers;
	if (!join(triggers, trigger, NULL)) {
		struct watcher *fresh;
		TRY(watcher_create(trigger->daemon->engine, probe_use_is_kernel(trigger->rule->use), &fresh));
		join(triggers, trigger, fresh);
	}
	TRY(rules_add_to_engine(watcher_recorder(trigger->pooled->watcher), trigger->rule));
	pthread_mutex_lock(&triggers->lock);
	entry_of(trigger)->trigger = trigger;
	pthread_mutex_unlock(&triggers->lock);
	return switch_rule(trigger->daemon, trigger->rule, true);
}

void watch_pool_remove(struct daemon_trigger *trigger)
{
	struct triggers *triggers = &trigger->daemon->triggers;
	struct pooled_watcher *pooled = trigger->pooled;
	if (!pooled)
		return;
	if (trigger->rule->running && trigger->rule->use == PROBE_ON_EVENTS)
		error_report(switch_rule(trigger->daemon, trigger->rule, false));
	pthread_mutex_lock(&triggers->lock);
	*entry_of(trigger) = (struct watched_rule){ trigger->rule, .is_off = true };
	trigger->pooled = NULL;
	trigger->rule = NULL;
	bool is_last = !--pooled->users;
	vec_remove_if(each, &triggers->watchers, is_last && *each == pooled);
	pthread_mutex_unlock(&triggers->lock);
	if (!is_last)
		return;
	watcher_destroy(pooled->watcher);
	vec_for_each(watched, &pooled->rules)
		rules_destroy(watched->rule);
	vec_deinit(&pooled->rules);
	free(pooled);
}

static void hand_out(struct pooled_watcher *pooled)
{
	scoped(hit_list_deinit) hit_list hits = { 0 };
	uint64_t lost = watcher_collect(pooled->watcher, false, &hits);
	vec_for_each(watched, &pooled->rules) {
		struct daemon_trigger *trigger = watched->trigger;
		if (!trigger)
			continue;
		vec_for_each(hit, &hits) {
			if (*hit && watcher_hit_is_of(*hit, watched->rule->running))
				vec_push(&trigger->seen, take(*hit));
		}
		uint64_t total = probe_use_is_kernel(watched->rule->use) ? watched->lost + lost
				 : lost ? watcher_losses_of(watched->rule->running)
					: watched->lost;
		trigger->unseen += total - MIN(total, watched->lost);
		watched->lost = MAX(watched->lost, total);
	}
}

uint64_t watch_pool_collect(struct triggers *triggers)
{
	uint64_t began = triggers->watchers.count ? watcher_now(triggers->watchers.items[0]->watcher) : 0;
	vec_for_each(pooled, &triggers->watchers)
		hand_out(*pooled);
	return began;
}
