/*
 * Brings the rules to the processes that enter a cgroup from outside, as when a service is restarted. Nothing
 * holds such a process until Sonde comes, so what it did first is missing. That is a gap in the trace of
 * each rule that it concerns. A child of a traced process inherits the tracing, and leaves none.
 */
#include "base/quantity.h"
#include "process/discovery/members.h"
#include "session/state.h"

#define SURVEY_PERIOD (20 * MILLISECOND)
/* Large cgroups take long to list, and that gets one part in so many of the time at most. */
#define SURVEY_SHARE 100

struct surveyed_set {
	struct process_set *set;
	struct cgroup_changes changes;
	bool has_user_rules;
};

typedef VEC(struct surveyed_set) surveyed_list;

static void note_gap(struct engine_rule *rule, const char *reason)
{
	gap_log_add(&rule->recorder->catalog.gaps, clock_read(rule->recorder->clock), reason);
}

void rule_note_latecomer(struct engine_rule *rule, pid_t pid, const char *name)
{
	if (!rule->is_in_force || !rule->rule.selection.services[0])
		return;
	scoped_free char *reason = xformat(
		"process %d (%s) was running before Sonde reached it, so what it did first is missing", pid,
		name);
	note_gap(rule, reason);
	rule->excused_surveys = 2;
}

/* A sign of an arrival is explained by a latecomer of this survey or of the one before. */
static void note_passers_by(struct engine_rule *rule, const struct surveyed_set *surveyed)
{
	scoped_lock(&rule->recorder->engine->status_lock);
	/* A program announces its tracepoints, however short its life. */
	if (!surveyed->changes.has_signs_of_arrival || rule->excused_surveys ||
	    rule->rule.use == PROBE_ON_EVENTS)
		return;
	scoped_free char *reason = xformat("a process may have entered %s and ended before Sonde reached it",
					   process_set_cgroups(surveyed->set)->items->path);
	note_gap(rule, reason);
}

/* Polls the set, unless one like it has been polled in this survey. Returns NULL if it is not one of cgroups.
 */
static struct surveyed_set *poll_once(surveyed_list *sets, struct process_set *set)
{
	if (!set || !process_set_cgroups(set)->count)
		return NULL;
	vec_for_each(known, sets) {
		if (process_set_mark(known->set) == process_set_mark(set))
			return known;
	}
	vec_push(sets, (struct surveyed_set){ .set = set });
	process_set_poll(set, &vec_last(sets)->changes);
	return vec_last(sets);
}

static void visit_sets(struct engine *engine, surveyed_list *sets,
		       void (*visit)(struct engine_rule *, struct surveyed_set *))
{
	vec_for_each(recorder, &engine->recorders) {
		vec_for_each(rule, &(*recorder)->rules) {
			for (size_t i = 0; (*rule)->is_in_force && i < SELECTION_SERVICES; i++) {
				struct surveyed_set *surveyed =
					poll_once(sets, (*rule)->rule.selection.services[i]);
				if (surveyed)
					visit(*rule, surveyed);
			}
		}
	}
}

static void begin_rule(struct engine_rule *rule, struct surveyed_set *surveyed)
{
	surveyed->has_user_rules |= rule->recorder->kind->domain == CTF_DOMAIN_USER;
}

static void follow_rule(struct engine_rule *rule, struct surveyed_set *surveyed)
{
	if (rule->recorder->kind->follow_cgroups)
		rule->recorder->kind->follow_cgroups(rule, &surveyed->changes);
}

static void end_rule(struct engine_rule *rule, struct surveyed_set *surveyed)
{
	note_passers_by(rule, surveyed);
	scoped_lock(&rule->recorder->engine->status_lock);
	rule->excused_surveys -= rule->excused_surveys > 0;
}

uint64_t engine_survey(struct engine *engine)
{
	scoped_vec surveyed_list sets = { 0 };
	scoped_lock(&engine->lock);
	uint64_t began = monotonic_now();
	if (began < engine->next_survey)
		return engine->next_survey;
	visit_sets(engine, &sets, begin_rule);
	if (!sets.count)
		return engine->next_survey = UINT64_MAX;
	engine->next_survey =
		began + MIN(MAX(SURVEY_PERIOD, SURVEY_SHARE * (monotonic_now() - began)), SECOND);
	visit_sets(engine, &sets, follow_rule);
	vec_for_each(recorder, &engine->recorders) {
		if ((*recorder)->kind->apply)
			(*recorder)->kind->apply(*recorder);
	}
	vec_for_each(surveyed, &sets) {
		if (!surveyed->has_user_rules)
			continue;
		programs_reconsider(engine->programs, &surveyed->changes);
		probing_follow_members(engine->probing, surveyed->set, &surveyed->changes);
	}
	visit_sets(engine, &sets, end_rule);
	vec_for_each(surveyed, &sets)
		cgroup_changes_deinit(&surveyed->changes);
	return engine->next_survey;
}

void engine_settle_locked(struct engine *engine)
{
	scoped_lock(&engine->status_lock);
	vec_for_each(recorder, &engine->recorders) {
		vec_for_each(each, &(*recorder)->rules) {
			struct engine_rule *rule = *each;
			if (rule->is_in_force || !rule->is_configured_on)
				continue;
			rule->is_in_force = true;
			/* The first survey reads the signs of all the time in which the rule was off. */
			rule->excused_surveys = 1;
			engine->next_survey = 0;
		}
	}
}

void engine_settle(struct engine *engine)
{
	scoped_lock(&engine->lock);
	engine_settle_locked(engine);
}
