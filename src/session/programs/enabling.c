/*
 * Works out what each recorder wants of each of a program's events. The rules of one recorder that take an
 * event share one record of it: their filters are alternatives, and their contexts add up.
 */

#include "language/events.h"
#include "model/context.h"
#include "session/aggregating/rows.h"
#include "session/programs/field_filter.h"
#include "session/programs/state.h"

#define DECLARATION_OVERHEAD 1024

/* A rule that selects the program, and what has come of it there. */
struct attempt {
	const struct rule_config *config;
	size_t sites;
	bool takes_event; /* the event at hand */
	bool is_shared;
	char *problem; /* the first */
	size_t failures;
};

typedef VEC(struct attempt) attempt_list;

/* What the rules of one recorder want of one event, together. */
struct demand {
	struct engine_rule *counted; /* gets the count of hits; NULL if no rule takes the event */
	op_list filter;
	VEC(const char *) contexts;
	VEC(const struct fetch *)
	stacks; /* $backtrace and $caller, the only fetches that a tracepoint takes */
};

static void demand_deinit(struct demand *demand)
{
	vec_deinit(&demand->filter);
	vec_deinit(&demand->contexts);
	vec_deinit(&demand->stacks);
}

static void note_failure(struct attempt *attempt, const struct linked_program *program,
			 const struct registered_event *event, const struct error *error)
{
	if (error->kind != ERROR_GONE && !attempt->failures++)
		attempt->problem = xformat("%s is not enabled in %s (%d): %s", event->offered.name,
					   program->stat.name, program->pid, error->message);
}

static void add_contexts(struct demand *demand, const struct rule_config *config)
{
	for (const struct field *context = config->contexts;
	     context < config->contexts + config->context_count; context++) {
		if (!texts_include(demand->contexts.items, demand->contexts.count, context->name))
			vec_push(&demand->contexts, context->name);
	}
}

static void add_stacks(struct demand *demand, const struct probe *probe)
{
	for (const struct fetch *fetch = probe->fetches; fetch < probe->fetches + probe->fetch_count;
	     fetch++) {
		bool is_known = false;
		vec_for_each(known, &demand->stacks)
			is_known |= !strcmp((*known)->name, fetch->name);
		if (!is_known)
			vec_push(&demand->stacks, fetch);
	}
}

static struct error *check_fetch(const struct fetch *fetch, const struct offered_event *event)
{
	if (!expression_is_stack(fetch->value))
		return error_new(ERROR_USAGE, TRACEPOINT_TAKES_NO_FETCHES);
	for (size_t i = 0; i < event->field_count; i++) {
		if (!strcmp(event->fields[i].name, fetch->name))
			return error_new(ERROR_USAGE, "it has a field '%s' of its own; write NAME=%.*s",
					 fetch->name, SPELLED(fetch->value));
	}
	return NULL;
}

static struct error *add_filter(struct demand *demand, const struct probe *probe,
				const struct registered_event *event)
{
	for (size_t i = 0; i < probe->fetch_count; i++)
		TRY(check_fetch(&probe->fetches[i], &event->offered));
	return probe->filter ? field_filter_add(probe->filter, &event->offered, &demand->filter) : NULL;
}

/* Rules share one record of an event, so it cannot be chosen in two ways. The first rule has its way. */
static struct error *check_shared(const struct demand *demand, const struct engine_rule *rule)
{
	const struct hit_choice *ours = &rule->rule.choice;
	const struct hit_choice *first = demand->counted ? &demand->counted->rule.choice : NULL;
	if (!first || (ours->within == first->within && !sampling_is_wanted(&ours->sampling) &&
		       !sampling_is_wanted(&first->sampling)))
		return NULL;
	return error_new(
		ERROR_USAGE,
		"'%s' records it already, and they differ in --within, --sample or --rate; take it out "
		"of one with --exclude",
		demand->counted->rule.probe->text);
}

static void gather(attempt_list *attempts, const struct linked_program *program,
		   const struct registered_event *event, struct demand *demand)
{
	bool takes_all = false;
	vec_for_each(attempt, attempts) {
		const struct probe *probe = attempt->config->rule->rule.probe;
		attempt->takes_event =
			probe_takes_event(probe, event->offered.name, event->offered.log_level);
		scoped_error struct error *error = attempt->takes_event
							   ? check_shared(demand, attempt->config->rule)
								     ?: add_filter(demand, probe, event)
							   : NULL;
		if (error) {
			note_failure(attempt, program, event, error);
			attempt->takes_event = false;
		}
		if (!attempt->takes_event)
			continue;
		if (!demand->counted || (!takes_all && !probe->filter))
			demand->counted = attempt->config->rule;
		takes_all |= !probe->filter;
		add_contexts(demand, attempt->config);
		add_stacks(demand, probe);
	}
	if (takes_all)
		demand->filter.count = 0;
}

/* An event's id in a recorder, and the ops that write its contexts. */
struct declaration {
	uint32_t id;
	struct program context;
	const struct registry_aggregate *aggregate; /* NULL unless its hits are counted in tables */
};

/* A registry numbers the fields that only filters see, too. */
static uint16_t number_in_registry(const struct offered_event *event, size_t recorded)
{
	uint16_t number = 0;
	while (!event->fields[number].is_recorded || recorded--)
		number++;
	return number;
}

static struct error *declare_rows(const struct engine_rule *rule, const struct offered_event *event,
				  const struct event_description *description,
				  struct declaration *declaration)
{
	struct recorder *recorder = rule->recorder;
	struct arena *arena = &recorder->user->declarations;
	struct row_choice choice;
	struct event_binding binding;
	if (!recorder->catalog.geometry.table_shift ||
	    !row_choose(recorder->options.aggregation, description, false, &choice))
		return NULL;
	TRY(catalog_add(&recorder->catalog, rule->source, row_describe(description, &choice, arena),
			&binding));
	struct registry_aggregate aggregate = { binding.id, choice.shape,
						.byte_field_count = (uint32_t)choice.byte_field_count };
	for (size_t i = 0; i < choice.byte_field_count; i++)
		aggregate.byte_fields[i] = number_in_registry(event, choice.bytes[i]);
	for (size_t i = 0; i < row_choice_number_count(&choice); i++)
		aggregate.numbers[i] = number_in_registry(event, choice.numbers[i]);
	declaration->aggregate = arena_copy(arena, &aggregate, 1, sizeof(aggregate));
	return NULL;
}

/*
 * What is fetched is written with the contexts, and so comes before the event's own fields. A marker's fields
 * must be its arguments, so there it counts as context.
 */
static void describe_stacks(const struct demand *demand, struct arena *arena, op_list *ops,
			    struct event_description *event)
{
	scoped_vec VEC(struct field) all = { 0 };
	for (size_t i = 0; i < event->context_count; i++)
		vec_push(&all, event->context[i]);
	vec_for_each(fetch, &demand->stacks) {
		const struct expression *value = (*fetch)->value;
		if (event->format &&
		    texts_include(demand->contexts.items, demand->contexts.count, (*fetch)->name))
			continue;
		vec_push(ops, backtrace_op(value->number));
		vec_push(&all, (struct field){ arena_strdup(arena, (*fetch)->name),
					       value->kind == EXPRESSION_CALLER ? type_caller()
										: type_backtrace() });
	}
	event->context_count = event->format ? all.count : event->context_count;
	for (size_t i = 0; i < event->field_count; i++)
		vec_push(&all, event->fields[i]);
	event->context = arena_copy_vec(arena, &all);
	event->fields = event->context + event->context_count;
	event->field_count = all.count - event->context_count;
}

/* The trace needs the description after the program has gone, so the recorder gets a copy. */
static struct error *declare_anew(const struct demand *demand, const struct registered_event *event,
				  struct declaration *declaration)
{
	struct recorder *recorder = demand->counted->recorder;
	struct arena *arena = &recorder->user->declarations;
	struct field *contexts = arena_alloc(arena, demand->contexts.count, sizeof(*contexts));
	scoped_vec op_list ops = { 0 };
	for (size_t i = 0; i < demand->contexts.count; i++)
		TRY(context_append(demand->contexts.items[i], arena, &ops, &contexts[i]));
	struct offered_event copy = event->offered;
	offered_event_read(event->bytes, event->size, arena, &copy);
	struct event_description description = offered_event_describe(&copy, arena);
	description.context = contexts;
	description.context_count = demand->contexts.count;
	if (demand->stacks.count)
		describe_stacks(demand, arena, &ops, &description);
	struct event_binding binding;
	TRY(catalog_add(&recorder->catalog, demand->counted->source, &description, &binding));
	*declaration = (struct declaration){ binding.id, ops_finish(&ops, arena), NULL };
	/* A table takes its keys only from the fields that the program itself writes. */
	return demand->stacks.count ? NULL : declare_rows(demand->counted, &copy, &description, declaration);
}

/* Declarations stay, so without a quota a user's programs could use up a channel's ids, and all memory. */
static struct error *charge(struct recorder *recorder, const struct registry_file *file,
			    const struct registered_event *event)
{
	size_t total =
		map_get(&recorder->user->declared_sizes, file->owner) + event->size + DECLARATION_OVERHEAD;
	if (file->quota && total > QUOTA_DECLARATIONS)
		return error_new(ERROR_UNSUPPORTED,
				 "user %u has brought too many kinds of event to this channel; narrow the "
				 "globs, or use another channel",
				 file->owner);
	map_put(&recorder->user->declared_sizes, file->owner, total);
	return NULL;
}

static struct error *declare(const struct demand *demand, const struct registry_file *file,
			     const struct registered_event *event, struct declaration *declaration)
{
	struct recorder *recorder = demand->counted->recorder;
	uint64_t key = hash_number(event->hash, demand->counted->source);
	vec_for_each(name, &demand->contexts)
		key = hash_text(key, *name);
	vec_for_each(fetch, &demand->stacks)
		key = hash_number(hash_number(hash_text(key, (*fetch)->name), (*fetch)->value->kind),
				  (uint64_t)(*fetch)->value->number);
	const struct declaration *known = (const struct declaration *)map_get(&recorder->user->declared, key);
	if (known) {
		*declaration = *known;
		return NULL;
	}
	TRY(charge(recorder, file, event));
	TRY(declare_anew(demand, event, declaration));
	map_put(&recorder->user->declared, key,
		(uintptr_t)arena_copy(&recorder->user->declarations, declaration, 1, sizeof(*declaration)));
	return NULL;
}

static struct slot *slot_of(struct linked_program *program, const struct recorder *recorder)
{
	for (struct slot *slot = program->slots; slot < program->slots + REGISTRY_SLOTS; slot++) {
		if (slot->recorder == recorder)
			return slot;
	}
	return NULL;
}

/* Opening a slot can be slow, so it is not tried again for each event: `*no_slot` keeps the reason. */
static struct error *enable(struct linked_program *program, const struct registered_event *event,
			    const struct demand *demand, struct error **no_slot)
{
	struct declaration declaration = { 0 };
	struct slot *slot = slot_of(program, demand->counted->recorder);
	if (!slot && !*no_slot)
		*no_slot = slot_open(&program->file, program->slots, demand->counted->recorder, &slot);
	if (*no_slot)
		return error_new((*no_slot)->kind, "%s", (*no_slot)->message);
	TRY(declare(demand, &program->file, event, &declaration));
	return slot_enable(slot, event, declaration.id,
			   (struct program){ demand->filter.items, demand->filter.count },
			   declaration.context, declaration.aggregate, &demand->counted->rule.choice);
}

/* Returns whether the event is now on. */
static bool try_event(struct linked_program *program, struct registered_event event, attempt_list *attempts,
		      struct error **no_slot)
{
	scoped(demand_deinit) struct demand demand = { 0 };
	gather(attempts, program, &event, &demand);
	if (!demand.counted)
		return false;
	scoped_error struct error *error = enable(program, &event, &demand, no_slot);
	vec_for_each(attempt, attempts) {
		if (attempt->takes_event && error)
			note_failure(attempt, program, &event, error);
		attempt->sites += attempt->takes_event && !error;
		attempt->is_shared |= attempt->takes_event && attempt->config->rule != demand.counted;
	}
	return !error;
}

static char *describe_problem(const struct attempt *attempt, const struct linked_program *program)
{
	size_t missing = program->file.unreadable + registry_file_header(&program->file)->left_out;
	if (attempt->failures > 1)
		return xformat("%s (and %zu more events are not)", attempt->problem, attempt->failures - 1);
	if (attempt->failures)
		return xstrdup(attempt->problem);
	if (program->file.exceeds_quota)
		return xformat("events of %s (%d) are left out: the programs of user %u describe over %zu MB "
			       "of events",
			       program->stat.name, program->pid, program->file.owner,
			       QUOTA_DESCRIPTIONS >> 20);
	if (missing && (attempt->sites || !program->file.events.count))
		return xformat("%zu events of %s (%d) cannot be recorded: their descriptions are unsound, "
			       "found no room, or need a newer libsonde",
			       missing, program->stat.name, program->pid);
	return NULL;
}

/* Applies the rules of one recorder. Returns whether any event went off. */
static bool apply_rules(const struct programs *programs, struct linked_program *program,
			const struct rule_config *first, const struct rule_config *end)
{
	scoped_vec attempt_list attempts = { 0 };
	scoped_error struct error *no_slot = NULL;
	struct recorder *recorder = first->rule->recorder;
	harvest_close_before_loads(&recorder->user->harvest);
	uint64_t began = clock_read(recorder->clock);
	size_t sites = 0;
	bool went_off = false;
	for (const struct rule_config *config = first; config < end; config++) {
		if (config->is_active && selection_takes(&config->selection, &program->attributes))
			vec_push(&attempts, (struct attempt){ .config = config });
	}
	/* Opening a slot can add to the events, and move them. */
	for (size_t i = 0; i < program->file.events.count; i++) {
		bool is_on = try_event(program, program->file.events.items[i], &attempts, &no_slot);
		const struct slot *slot = is_on ? NULL : slot_of(program, recorder);
		went_off |= slot && slot_disable(slot, &program->file.events.items[i]);
	}
	vec_for_each(attempt, &attempts) {
		scoped_free char *problem = describe_problem(attempt, program);
		struct rule_report report = { program->pid, &program->stat, attempt->sites, NULL,
					      program->was_running };
		rule_report_process(&attempt->config->rule->rule, &report);
		rule_report_events(attempt->config->rule, attempt->sites, attempt->is_shared, problem);
		free(attempt->problem);
		sites += attempt->sites;
	}
	/* A daemon does not open the files that another user's program chooses. */
	if (sites)
		load_log_add_program(&recorder->catalog.loads, began, program->pid, &program->stat,
				     !programs->reaches_all || program->file.owner == geteuid());
	return went_off;
}

bool program_apply(const struct programs *programs, struct linked_program *program)
{
	bool went_off = false;
	program->applied_revision = registry_file_revision(&program->file);
	program->attributes.are_known = false;
	for (size_t first = 0, end = 0; first < programs->configs.count; first = end) {
		const struct rule_config *configs = programs->configs.items;
		while (end < programs->configs.count &&
		       configs[end].rule->recorder == configs[first].rule->recorder)
			end++;
		went_off |= apply_rules(programs, program, configs + first, configs + end);
	}
	/* It is in time for the events that it adds later. */
	program->was_running = false;
	return went_off;
}

void program_apply_if_changed(const struct programs *programs, struct linked_program *program)
{
	if (registry_file_revision(&program->file) != program->applied_revision)
		program_apply(programs, program);
}
