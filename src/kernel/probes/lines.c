#include "kernel/probes/lines.h"

#include <string.h>

#include "arch/abi.h"
#include "kernel/probes/pushdown.h"

static struct error *vet(const void *context, struct object *const *objects, uint64_t site,
			 struct program program)
{
	struct dialect dialect = *(const struct dialect *)context;
	dialect.objects = objects;
	dialect.site = site;
	scoped(arena_deinit) struct arena scratch = { 0 };
	scoped(fetches_deinit) struct fetches fetches = { &dialect, .arena = &scratch };
	const char *omission;
	TRY(error_prefix(lower_program(&fetches, program, &program, &omission),
			 "beyond what tracefs can fetch"));
	return NULL;
}

void definer_vet_values(struct definer *definer)
{
	definer->scope.vet = vet;
	definer->scope.vet_context = &definer->dialect;
}

void definer_remark(struct definer *definer, const char *format, ...)
{
	struct kernel_definitions *definitions = definer->definitions;
	scoped_free char *remark = xformat_arguments(format);
	vec_for_each(said, &definitions->plans.remarks) {
		if (!strcmp(*said, remark))
			return;
	}
	vec_push(&definitions->plans.remarks, arena_strdup(&definitions->arena, remark));
}

static bool has_op(struct program program, enum op_code code)
{
	for (size_t i = 0; i < program.count; i += op_length(&program.ops[i])) {
		if (program.ops[i].code == code)
			return true;
	}
	return false;
}

struct program site_values(const struct plan_site *site)
{
	const struct plan_call *call = plan_site_call(site);
	return (call && call->at_entry.count ? call->at_entry : site->actions).items->values;
}

bool site_is_paired(const struct plan_site *site)
{
	const struct plan_call *call = plan_site_call(site);
	return call && (call->at_entry.count || site->actions.filter.count || site_values(site).count ||
			call->kept_count || has_op(call->at_end[CALL_RETURNED].items->values, OP_DURATION) ||
			has_op(call->at_end[CALL_RETURNED].filter, OP_DURATION));
}

/* Fills in the programs of the recipe's role, and gives its event. */
static const struct event_description *choose_programs(const struct line_order *order,
						       struct kernel_recipe *recipe, struct arena *arena)
{
	const struct plan_site *site = order->site;
	bool is_entry = recipe->role == ROLE_POINT || recipe->role == ROLE_OPEN;
	const struct plan_call *call = plan_site_call(site);
	scoped_vec op_list ops = { 0 };
	if (is_entry && call)
		ops_append(&ops, call->frame);
	else if (recipe->is_paired)
		ops_add(&ops, OP_REGISTER, .index = native_abi.stack_pointer);
	recipe->frame = ops_finish(&ops, arena);
	if (recipe->is_paired && order->line.kind == KERNEL_UPROBE) {
		ops_add(&ops, OP_LOAD, .flags = OP_TRUSTED, .size = sizeof(uint64_t),
			.value = native_abi.cfa_at_entry + native_abi.return_address);
		recipe->caller = ops_finish(&ops, arena);
	}
	if (is_entry || (recipe->is_entered_here && recipe->function == site->function)) {
		recipe->filter = site->actions.filter;
		recipe->record = site_values(site);
		if (call)
			memcpy(recipe->kept, call->kept, sizeof(recipe->kept));
	}
	if (recipe->role != ROLE_RETURN && recipe->role != ROLE_LEAVE)
		return is_entry ? order->plan->events[EVENT_AT_SITE] : NULL;
	const struct action_list *exit =
		&call->at_end[recipe->role == ROLE_RETURN ? CALL_RETURNED : CALL_TAIL_CALLED];
	recipe->exit_filter = exit->filter;
	recipe->exit_record = exit->items->values;
	return order->plan->events[exit->items->event];
}

static struct error *lower_recipe(struct fetches *fetches, struct kernel_recipe *recipe,
				  const char **omission)
{
	struct program *programs[] = { &recipe->record, &recipe->exit_record, &recipe->frame, &recipe->caller,
				       &recipe->destination };
	TRY(error_prefix(
		lower_program(fetches, recipe->filter, &recipe->filter, omission)
			?: lower_program(fetches, recipe->exit_filter, &recipe->exit_filter, omission),
		"the filter names a value that is beyond what tracefs can fetch"));
	for (size_t i = 0; i < COUNT_OF(programs) + OP_KEPT_LIMIT; i++) {
		struct program *program =
			i < COUNT_OF(programs) ? programs[i] : &recipe->kept[i - COUNT_OF(programs)];
		TRY(error_prefix(lower_program(fetches, *program, program, omission),
				 "a value is beyond what tracefs can fetch"));
	}
	return NULL;
}

/*
 * The kernel drops an event that is larger than a page, and does not count it. A second line, with the same
 * filter and no strings, must run just after the first: a hit of it alone is then a loss.
 */
static struct error *add_with_loss_counter(struct kernel_definitions *definitions,
					   const struct dialect *dialect, struct kernel_definition definition,
					   struct program filter)
{
	struct arena *arena = &definitions->arena;
	struct kernel_recipe *recipe = arena_new(arena, struct kernel_recipe);
	*recipe =
		(struct kernel_recipe){ definition.recipe->role, .uncounted = definition.recipe->uncounted };
	struct kernel_definition counter = definition;
	counter.event = NULL;
	counter.recipe = recipe;
	counter.is_loss_counter = true;
	scoped(fetches_deinit) struct fetches fetches = { dialect, .arena = arena };
	const struct pushdown *pushdown = pushdown_create(&fetches, filter, false);
	TRY(fetches_finish(&fetches, &recipe->table, &counter.line.fetches));
	counter.filter = pushdown ? pushdown_text(pushdown, &recipe->table, arena) : NULL;
	/* Of the kprobes at one address the newest runs first; other probes run from the oldest on. */
	bool is_newest_first = dialect->kind == KERNEL_PROBE;
	vec_push(&definitions->lines, is_newest_first ? counter : definition);
	vec_push(&definitions->lines, is_newest_first ? definition : counter);
	return NULL;
}

struct error *definer_add_line(struct definer *definer, const struct line_order *order)
{
	struct kernel_definitions *definitions = definer->definitions;
	struct arena *arena = &definitions->arena;
	struct dialect dialect = definer->dialect;
	dialect.kind = order->line.kind;
	dialect.objects = order->plan->objects;
	dialect.site = order->address;
	struct kernel_recipe *recipe = arena_copy(arena, &order->recipe, 1, sizeof(*recipe));
	recipe->site = order->site;
	struct kernel_definition definition = { order->line,
						.event = choose_programs(order, recipe, arena),
						.recipe = recipe,
						.label = order->site->label,
						.is_optional = order->plan->is_optional ||
							       (order->plan->site_count > 1 &&
								order->line.kind != KERNEL_UPROBE),
						.plan = order->plan,
						.site = order->site };
	struct program filter = recipe->role == ROLE_POINT ? recipe->filter : recipe->exit_filter;
	scoped(fetches_deinit) struct fetches fetches = { &dialect, .arena = arena };
	const char *omission = NULL;
	TRY(error_prefix(lower_recipe(&fetches, recipe, &omission), "at %s", definition.label));
	/* A uprobe cuts a long string, and a tracepoint may take only one probe. */
	bool needs_counter = fetches.has_open_text && dialect.kind != KERNEL_UPROBE &&
			     dialect.kind != KERNEL_TRACEPOINT_PROBE;
	/* Every entry and exit must be seen, or one might be paired with another call's. */
	const struct pushdown *pushdown =
		recipe->is_paired ? NULL : pushdown_create(&fetches, filter, !needs_counter);
	TRY(error_prefix(fetches_finish(&fetches, &recipe->table, &definition.line.fetches), "at %s",
			 definition.label));
	if (omission && recipe->role != ROLE_LEAVE)
		definer_remark(definer,
			       "part of a value is beyond what tracefs can fetch, and will be missing: %s",
			       omission);
	definition.filter = pushdown ? pushdown_text(pushdown, &recipe->table, arena) : NULL;
	definition.readable_fetches = readable_fetches(&dialect, order, arena);
	definitions->has_backtraces |=
		has_op(recipe->record, OP_PUT_BACKTRACE) || has_op(recipe->exit_record, OP_PUT_BACKTRACE);
	if (recipe->is_paired)
		kernel_calls_create(definitions);
	if (needs_counter) {
		recipe->uncounted = arena_new(arena, uint64_t);
		return add_with_loss_counter(definitions, &dialect, definition,
					     pushdown ? filter : (struct program){ 0 });
	}
	vec_push(&definitions->lines, definition);
	return NULL;
}

struct error *definer_add_plans(struct definer *definer, plan_adder *add)
{
	struct kernel_definitions *definitions = definer->definitions;
	scoped_error struct error *first = NULL;
	size_t skipped = 0;
	vec_for_each(plan, &definitions->plans.plans) {
		size_t before = definitions->lines.count;
		scoped_error struct error *error = add(definer, plan);
		if (!error)
			continue;
		if (!plan->is_optional)
			return take(error);
		definitions->lines.count = before;
		first = first ?: take(error);
		skipped++;
	}
	if (first && !definitions->lines.count)
		return take(first);
	if (first)
		definer_remark(definer, "skipped %zu of %zu functions; the first: %s", skipped,
			       definitions->plans.plans.count, first->message);
	return NULL;
}
