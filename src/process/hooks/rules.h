/* Chooses the rules for a process, and resolves them there. Resolving is slow, so each result is kept, and
 * serves every process that has the same program and objects. */
#pragma once

#include "process/state/state.h"

/* A plan with ids for its events. */
struct bound_plan {
	const struct plan *plan;
	struct probe_rule *rule;
	uint64_t serial;
	bool was_refused; /* the last time that it was placed */
	bool is_declared;
	uint32_t generation; /* of the rule, when it was */
	struct event_binding events[PLAN_EVENT_COUNT];
};

struct resolution {
	struct plan_set plans;
	struct bound_plan *bound; /* one for each plan */
	struct error *error;	  /* or why there are none */
	struct error *refusal;	  /* why they could not be patched, the last time */
	/* What the result is valid for: */
	const struct object *program;
	uint64_t objects_hash;
	VEC(const struct object *) candidates; /* those behind the hash; only to be compared */
};

/* Fills `update->rules` with the rules that apply to the process, each with the buffers that it writes to. */
struct error *update_choose_rules(struct update *update);
/* Whether a copy of libsonde among the modules may ask for backtraces because of the rule. */
bool rule_answers_library(const struct probe_rule *rule, const struct modules *modules);
/* NULL while the rule must wait for its object to be loaded or relocated. */
struct resolution *rule_resolve(struct rule *rule, struct update *update);
/* For a rule that waits: fails if its object's file shows already that it is wrong. */
struct error *rule_check_ahead(struct rule *rule, struct update *update);
struct error *bound_plan_declare(struct bound_plan *bound);
void rule_deinit(struct rule *rule);
/* Between updates: closes the objects that the cache lets go of, and drops what was resolved against them. */
void probing_trim_objects(struct probing *probing);
