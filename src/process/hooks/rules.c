#include "process/hooks/rules.h"

#include <elf.h>
#include <string.h>

#include "base/file.h"
#include "process/inject/ifunc.h"
#include "process/inject/users.h"
#include "process/state/attributes.h"

static void resolution_destroy(struct resolution *resolution)
{
	plan_set_deinit(&resolution->plans);
	error_destroy(resolution->error);
	error_destroy(resolution->refusal);
	vec_deinit(&resolution->candidates);
	free(resolution->bound);
	free(resolution);
}

void rule_deinit(struct rule *rule)
{
	vec_for_each(resolution, &rule->resolutions)
		resolution_destroy(*resolution);
	vec_deinit(&rule->resolutions);
}

/* Bits of what `update->candidates` holds, below the hash. */
enum {
	IS_KNOWN = 1,
	IS_PROGRAM = 2,
	IS_ANY = 4,
	HASH_SHIFT = 3
};

/* Those bits, and a hash of the objects that the probe could be in. The result is kept for the update, since
 * comparing names takes system calls and rules often name the same OBJECT. */
static uint64_t candidates_of(const struct probe *probe, struct update *update)
{
	uint64_t key = probe->object ? hash_text(0, probe->object) : 0;
	uint64_t found = map_get(&update->candidates, key);
	if (found)
		return found;
	uint64_t hash = 0;
	vec_for_each(object, &update->modules.objects) {
		if (probe->object && !object_is_named(*object, probe->object))
			continue;
		hash = hash_number(hash, (uintptr_t)*object);
		found |= IS_ANY | (probe->object && object == update->modules.objects.items ? IS_PROGRAM : 0);
	}
	found |= hash << HASH_SHIFT | IS_KNOWN;
	map_put(&update->candidates, key, found);
	return found;
}

bool rule_answers_library(const struct probe_rule *rule, const struct modules *modules)
{
	for (size_t i = 0; i < modules->list.count && rule_walks_tracepoints(rule); i++) {
		if (module_stack_question(&modules->list.items[i]))
			return true;
	}
	return false;
}

/* A one-shot recording applies every rule. A daemon applies a rule only if the process came by `sonde run`,
 * its executable is the probe's OBJECT, the user has asked for that process or for all, or its tracepoints
 * need backtraces. */
static bool applies_to(const struct rule *rule, struct update *update)
{
	const struct probe_rule *given = rule->given;
	if (!update->probing->options.identity || update->is_launched ||
	    selection_names_processes(&given->selection) || rule_answers_library(given, &update->modules))
		return true;
	if (given->selection.all_processes && given->probe->object)
		return candidates_of(given->probe, update) & IS_ANY;
	return candidates_of(given->probe, update) & IS_PROGRAM;
}

static bool is_within(const struct probe_rule *rule, const struct probe_rule *scope)
{
	return rule->choice.within && rule->choice.within == scope->choice.nest;
}

/* A scope and the rules within it are of use only together, so each reaches wherever the other does. */
static bool applies_with_scope(const struct rule *rule, struct update *update)
{
	if (applies_to(rule, update))
		return true;
	if (!rule->given->choice.within && !rule->given->choice.nest)
		return false;
	vec_for_each(other, &update->probing->rules) {
		if ((is_within(rule->given, other->given) || is_within(other->given, rule->given)) &&
		    applies_to(other, update))
			return true;
	}
	return false;
}

/* Adds the marks of the rule's services to the update's. Returns whether the ledger lacks one of them. */
static bool add_marks(struct update *update, const struct selection *selection)
{
	bool is_lacking = false;
	for (size_t i = 0; i < SELECTION_SERVICES && selection->services[i]; i++) {
		uint32_t mark = process_set_mark(selection->services[i]);
		size_t at = 0;
		while (at < LEDGER_MARKS && update->marks[at] && update->marks[at] != mark)
			at++;
		if (at == LEDGER_MARKS)
			continue;
		update->marks[at] = mark;
		is_lacking |= !process_set_has_marked_target(selection->services[i], &update->target);
	}
	return is_lacking;
}

struct error *update_choose_rules(struct update *update)
{
	memset(update->marks, 0, sizeof(update->marks));
	struct attributes attributes = { .pid = update->target.pid, .tid = update->target.tid };
	TRY(users_choose(update));
	scoped(map_deinit) struct map mapped = { 0 };
	for (uint32_t i = 0; ledger_is_ours(&update->target) && i < update->target.ledger.range_count; i++)
		map_put(&mapped, update->target.ledger.ranges[i].inode, true);
	struct buffer_owner owner = { update->user,
				      update->user && procfs_auxiliary(update->target.tid, AT_SECURE) };
	update->rules.count = 0;
	update->is_injected = update->answers_library = false;
	vec_for_each(rule, &update->probing->rules) {
		struct probe_rule *given = rule->given;
		/* An inactive rule asks too, so that its services remember an orphan whose marks go now. */
		if (!selection_takes(&given->selection, &attributes) || !given->is_active ||
		    !applies_with_scope(rule, update))
			continue;
		struct applied_rule applied = { .rule = rule,
						.is_newcomer = add_marks(update, &given->selection) };
		if (selection_names_ids(&given->selection))
			applied.only_pid = (uint32_t)attributes.values[ATTRIBUTE_VPID];
		TRY(given->buffers(given, owner, &mapped, &applied.buffers, &applied.former_buffers));
		vec_push(&update->rules, applied);
		update->answers_library |= rule_answers_library(given, &update->modules);
	}
	return NULL;
}

static bool has_all_objects(const struct resolution *resolution, const struct modules *modules)
{
	vec_for_each(plan, &resolution->plans.plans) {
		for (size_t i = 0; i < plan->object_count; i++) {
			if (!modules_with(modules, plan->objects[i]))
				return false;
		}
	}
	return true;
}

/* A variable, a symbol or a type may be the executable's own, even when a library's code is probed. */
static bool looks_up_names(const struct expression *value)
{
	if (!value)
		return false;
	enum expression_kind kind = value->kind;
	return kind == EXPRESSION_NAME || kind == EXPRESSION_SYMBOL || kind == EXPRESSION_PARAMETERS ||
	       kind == EXPRESSION_VARIABLES || kind == EXPRESSION_MEMBER || kind == EXPRESSION_INDEX ||
	       kind == EXPRESSION_DEREFERENCE || kind == EXPRESSION_C_CAST || looks_up_names(value->left) ||
	       looks_up_names(value->right);
}

static bool is_same_in_every_program(const struct probe *probe)
{
	for (size_t i = 0; i < probe->fetch_count; i++) {
		if (looks_up_names(probe->fetches[i].value))
			return false;
	}
	return probe->object && !looks_up_names(probe->filter);
}

/* A probe with no OBJECT stays where it was first found, whatever is loaded later. */
static bool stays(const struct rule *rule, const struct resolution *resolution)
{
	return !rule->given->probe->object && rule->given->use != PROBE_ON_EVENTS && !resolution->error;
}

/* Whether find_known() would compare the object's pointer, which a later object may reuse. */
static bool depends_on(const struct rule *rule, const struct resolution *resolution,
		       const struct object *object)
{
	if (resolution->program == object && !is_same_in_every_program(rule->given->probe))
		return true;
	vec_for_each(plan, &resolution->plans.plans) {
		for (size_t i = 0; i < plan->object_count; i++) {
			if (plan->objects[i] == object)
				return true;
		}
	}
	vec_for_each(candidate, &resolution->candidates) {
		if (*candidate == object)
			return !stays(rule, resolution);
	}
	return false;
}

static void forget_object(void *context, const struct object *object)
{
	struct probing *probing = context;
	vec_for_each(rule, &probing->rules) {
		vec_for_each(resolution, &rule->resolutions) {
			if (depends_on(rule, *resolution, object))
				resolution_destroy(take(*resolution));
		}
		vec_remove_if(resolution, &rule->resolutions, !*resolution);
	}
}

void probing_trim_objects(struct probing *probing)
{
	object_cache_trim(&probing->objects, forget_object, probing);
}

static struct resolution *find_known(const struct rule *rule, const struct modules *modules, uint64_t hash)
{
	vec_for_each(known, &rule->resolutions) {
		struct resolution *resolution = *known;
		if ((resolution->program == modules->objects.items[0] ||
		     is_same_in_every_program(rule->given->probe)) &&
		    (stays(rule, resolution) || resolution->objects_hash == hash) &&
		    has_all_objects(resolution, modules))
			return resolution;
	}
	return NULL;
}

struct resolution *rule_resolve(struct rule *rule, struct update *update)
{
	const struct modules *modules = &update->modules;
	uint64_t hash = candidates_of(rule->given->probe, update);
	struct resolution *resolution = find_known(rule, modules, hash);
	if (resolution || !(hash & IS_ANY))
		return resolution;

	struct resolve_scope scope = { &update->probing->options.resolve, modules->objects.items,
				       modules->objects.count, update_choose_ifunc, .context = update };
	resolution = xalloc(1, sizeof(*resolution));
	resolution->program = modules->objects.items[0];
	resolution->objects_hash = hash;
	vec_for_each(object, &modules->objects) {
		if (!rule->given->probe->object || object_is_named(*object, rule->given->probe->object))
			vec_push(&resolution->candidates, *object);
	}
	resolution->error = resolve_probe(rule->given->probe, rule->given->use, &scope, &resolution->plans);
	if (update->ifunc_error || (resolution->error && resolution->error->kind == ERROR_NOT_READY)) {
		resolution_destroy(resolution);
		return NULL;
	}
	if (resolution->error)
		resolution->plans.plans.count = 0;
	vec_for_each(plan, &resolution->plans.plans) {
		if (rule->given->adapt)
			rule->given->adapt(rule->given, plan, &resolution->plans.arena);
	}
	resolution->bound = xalloc(resolution->plans.plans.count, sizeof(*resolution->bound));
	for (size_t i = 0; i < resolution->plans.plans.count; i++)
		resolution->bound[i] = (struct bound_plan){ .plan = &resolution->plans.plans.items[i],
							    .rule = rule->given,
							    .serial = ++update->probing->last_serial };
	vec_push(&rule->resolutions, resolution);
	return resolution;
}

struct error *rule_check_ahead(struct rule *rule, struct update *update)
{
	const struct probe *probe = rule->given->probe;
	if (!probe->object || (candidates_of(probe, update) & IS_ANY))
		return NULL;
	vec_for_each(file, &update->modules.unreadable) {
		if (!strcmp(path_base_name(file->path), path_base_name(probe->object)))
			return error_new(file->error->kind, "%s", file->error->message);
	}
	if (!strchr(probe->object, '/'))
		return NULL;
	scoped_free char *inside = xformat("/proc/%d/root/%s", update->target.tid, probe->object);
	bool is_only_inside = access(probe->object, F_OK) && probe->object[0] == '/' && !access(inside, F_OK);
	scoped_vec VEC(struct object *) objects = { 0 };
	vec_push(&objects, NULL);
	TRY(probe_blame(probe, object_cache_path(&update->probing->objects,
						 is_only_inside ? inside : probe->object, objects.items)));
	if (is_only_inside)
		return NULL;
	vec_for_each(object, &update->modules.objects)
		vec_push(&objects, *object);
	scoped(plan_set_deinit) struct plan_set plans = { 0 };
	struct resolve_scope scope = { &update->probing->options.resolve, objects.items, objects.count, NULL,
				       .context = NULL };
	scoped_error struct error *error = resolve_probe(probe, rule->given->use, &scope, &plans);
	return error && error->kind != ERROR_NOT_READY ? take(error) : NULL;
}

struct error *bound_plan_declare(struct bound_plan *bound)
{
	const struct plan *plan = bound->plan;
	struct probe_rule *rule = bound->rule;
	if (bound->is_declared && bound->generation == rule->generation)
		return NULL;
	for (size_t i = 0; i < PLAN_EVENT_COUNT; i++) {
		if (plan->events[i])
			TRY(rule->declare(rule, plan->events[i], &bound->events[i]));
	}
	bound->is_declared = true;
	bound->generation = rule->generation;
	return NULL;
}
