#include "process/hooks/serialize.h"

#include <string.h>

#include "process/inject/injection.h"
#include "resolve/object_tables.h"

typedef VEC(struct hook_action) action_vec;

struct builder {
	const struct update *update;
	const struct module *module;
	const struct hook_spec *spec;
	struct buffer *bytes;
	uint32_t carried_size; /* the most that OP_PUT_CARRIED writes */
	bool is_at_exit;       /* the lists of a call's end are being added */
};

static struct hook_array add_array(struct builder *builder, const void *items, size_t count, size_t size)
{
	buffer_align(builder->bytes, sizeof(uint64_t));
	struct hook_array array = { (uint32_t)builder->bytes->size, (uint32_t)count };
	buffer_append(builder->bytes, items, count * size);
	return array;
}

static void add_action(struct builder *builder, action_vec *actions, enum action_kind kind,
		       const void *operands, size_t size)
{
	vec_push(actions, (struct hook_action){ kind, add_array(builder, operands, 1, size).offset });
}

/* Tells an op that walks the stack what is known of the site's frame beforehand. */
static void fit_to_frame(const struct builder *builder, struct op *op)
{
	const struct plan_site *site = builder->spec->site;
	struct object *object = builder->module->object;
	const struct walk_table *table =
		object_frame_table(object, &builder->update->probing->options.resolve);
	const struct walk_row *row =
		walk_table_row_at(table, site->address - object_tables_extent(object).start);
	const struct walk_rule *rule = &walk_table_rules(table)[row->value / ROW_ONE_RULE];
	struct walk_rule entry = walk_rule_plain(MACHINE_STACK_POINTER, MACHINE_CALL_PUSHES);
	/* Code that is jumped to, such as a cold part or the program's start, has a symbol too, but other
	 * rules. */
	bool is_called = site->is_entry && (rule->kind == RULE_NONE || !memcmp(rule, &entry, sizeof(entry)));
	bool is_plain = rule->kind == RULE_OFFSET && rule->offset > 0 &&
			!memcmp(rule->saved, entry.saved, sizeof(entry.saved[WALK_RETURN_ADDRESS]));
	if (builder->is_at_exit || is_called)
		op->size = OP_AT_ENTRY;
	else if (op->code == OP_CALLER_MATCHES && is_plain)
		op->size = rule->base == MACHINE_STACK_POINTER	 ? OP_FROM_STACK_POINTER
			   : rule->base == MACHINE_FRAME_POINTER ? OP_FROM_FRAME_POINTER
								 : OP_FRAME_UNKNOWN;
	op->index = op->code == OP_PUT_BACKTRACE ? site->inlined : (uint32_t)rule->offset;
}

/*
 * Fits the ops to the site. Each OP_ADDRESS becomes a constant; only a plan's can refer to another module.
 */
static struct hook_array add_program(struct builder *builder, struct program program)
{
	struct hook_array added = add_array(builder, program.ops, program.count, sizeof(struct op));
	struct op *ops = (struct op *)(builder->bytes->bytes + added.offset);
	for (struct op *op = ops; op < ops + program.count; op += op_length(op)) {
		if (op_walks_stack(op))
			fit_to_frame(builder, op);
		bool depends_on_site =
			op_walks_stack(op) || (op->code == OP_CONTEXT && op->index == CONTEXT_SITE);
		if (depends_on_site && builder->spec->site->receiver)
			op->size = OP_IN_RECEIVER;
		if (op->code != OP_ADDRESS)
			continue;
		const struct module *module =
			op->index ? modules_with(&builder->update->modules,
						 builder->spec->placement->bound->plan->objects[op->index])
				  : builder->module;
		*op = (struct op){ .code = OP_CONSTANT,
				   .value = (int64_t)((uint64_t)op->value + module->bias) };
	}
	return added;
}

static void add_filter(struct builder *builder, action_vec *actions, struct program filter)
{
	struct hook_array ops = add_program(builder, filter);
	if (ops.count)
		add_action(builder, actions, ACTION_FILTER, &ops, sizeof(ops));
}

/* The context's ops and the fields' lie one after the other, and so are one program. */
static struct error *add_values(struct builder *builder, struct program context, struct program fields,
				struct hook_values *values)
{
	struct program_facts facts;
	values->ops = add_program(builder, context);
	values->ops.count += add_program(builder, fields).count;
	struct program whole = { (const struct op *)(builder->bytes->bytes + values->ops.offset),
				 values->ops.count };
	TRY(program_check(whole, 0, &facts));
	values->max_size = (uint32_t)facts.output_size;
	for (const struct op *op = whole.ops; op < whole.ops + whole.count; op += op_length(op))
		values->max_size += op->code == OP_PUT_CARRIED ? builder->carried_size : 0;
	if (values->max_size > EVENT_SIZE_LIMIT)
		return error_new(
			ERROR_USAGE,
			"an event could take %u bytes, and the limit is %d; fetch fewer or smaller values",
			values->max_size, EVENT_SIZE_LIMIT);
	return NULL;
}

static struct error *add_record(struct builder *builder, action_vec *actions,
				const struct plan_action *action)
{
	const struct bound_plan *bound = builder->spec->placement->bound;
	struct hook_record record = { .event = bound->events[action->event] };
	TRY(add_values(builder, bound->rule->context, action->values, &record.fields));
	add_action(builder, actions, ACTION_RECORD, &record, sizeof(record));
	return NULL;
}

static struct error *add_aggregate(struct builder *builder, action_vec *actions,
				   const struct plan_action *action)
{
	const struct bound_plan *bound = builder->spec->placement->bound;
	struct hook_aggregate aggregate = { bound->events[action->event], .shape = action->shape };
	struct hook_array numbers[2 * ROW_VALUE_LIMIT];
	size_t count = (size_t)action->shape.word_count + action->shape.measure_count;
	for (size_t i = 0; i < count; i++)
		numbers[i] = add_program(builder, action->numbers[i]);
	aggregate.numbers = add_array(builder, numbers, count, sizeof(*numbers));
	TRY(add_values(builder, bound->rule->context, action->values, &aggregate.bytes));
	add_action(builder, actions, ACTION_AGGREGATE, &aggregate, sizeof(aggregate));
	return NULL;
}

/* `weight` is how many events a hit that passes the filter leads to, or 0 if it is not sampled here. */
static struct error *add_list(struct builder *builder, action_vec *actions, const struct action_list *list,
			      uint32_t weight);

static struct error *add_inner_list(struct builder *builder, const struct action_list *list, uint32_t weight,
				    struct hook_array *added)
{
	scoped_vec action_vec actions = { 0 };
	TRY(add_list(builder, &actions, list, weight));
	*added = add_array(builder, actions.items, actions.count, sizeof(*actions.items));
	return NULL;
}

static struct error *add_call(struct builder *builder, action_vec *actions, const struct plan_action *action)
{
	const struct plan_call *planned = action->call;
	const struct plan_site *site = builder->spec->site;
	struct hook_call call = { site->address != site->function, planned->is_untimed,
				  .frame = add_program(builder, planned->frame) };
	if (builder->spec->is_silent) {
		add_action(builder, actions, ACTION_OPEN_CALL, &call, sizeof(call));
		return NULL;
	}
	struct hook_array kept[OP_KEPT_LIMIT];
	for (size_t i = 0; i < planned->kept_count; i++)
		kept[i] = add_program(builder, planned->kept[i]);
	call.kept = add_array(builder, kept, planned->kept_count, sizeof(*kept));
	TRY(add_values(builder, (struct program){ 0 }, action->values, &call.carried));
	builder->carried_size = call.carried.max_size;
	TRY(add_inner_list(builder, &planned->at_entry, 0, &call.at_entry));
	builder->is_at_exit = true;
	for (size_t end = 0; end < CALL_END_COUNT; end++) {
		/* Usually the early ends share one list. */
		if (end &&
		    !memcmp(&planned->at_end[end], &planned->at_end[end - 1], sizeof(struct action_list)))
			call.at_end[end] = call.at_end[end - 1];
		else
			TRY(add_inner_list(builder, &planned->at_end[end], !planned->weight,
					   &call.at_end[end]));
	}
	builder->is_at_exit = false;
	add_action(builder, actions, ACTION_OPEN_CALL, &call, sizeof(call));
	return NULL;
}

static struct error *add_list(struct builder *builder, action_vec *actions, const struct action_list *list,
			      uint32_t weight)
{
	struct sampling sampling = builder->spec->placement->bound->rule->choice.sampling;
	sampling.weight = weight;
	add_filter(builder, actions, list->filter);
	if (weight && list->count && sampling_is_wanted(&sampling))
		add_action(builder, actions, ACTION_SAMPLE, &sampling, sizeof(sampling));
	for (size_t i = 0; i < list->count; i++) {
		const struct plan_action *action = &list->items[i];
		TRY(action->kind == ACTION_OPEN_CALL   ? add_call(builder, actions, action)
		    : action->kind == ACTION_AGGREGATE ? add_aggregate(builder, actions, action)
						       : add_record(builder, actions, action));
	}
	return NULL;
}

static uint64_t residence_of(const struct watched *function)
{
	return function->opener_count || function->shares_exit ? 0
							       : watched_address(function) | RESIDENCE_BIT;
}

/* For ACTION_ARRIVE and ACTION_RETURN. */
static void add_passage(struct builder *builder, action_vec *actions, enum action_kind kind)
{
	uint64_t residence = residence_of(builder->spec->function);
	add_action(builder, actions, kind, &residence, sizeof(residence));
}

/*
 * A call with two events is sampled at its entry, and so whole. One that writes only its exit is sampled
 * there, since only then is it known whether its filter accepts it.
 */
static uint32_t weight_at_site(const struct hook_spec *spec)
{
	const struct plan_call *call = plan_site_call(spec->site);
	return !call ? 1 : spec->is_silent ? 0 : call->weight;
}

static void add_nests(struct builder *builder, action_vec *actions, struct hook *hook)
{
	const struct plan_site *site = builder->spec->site;
	const struct hit_choice *choice = &builder->spec->placement->bound->rule->choice;
	if (choice->within)
		add_action(builder, actions, ACTION_WITHIN, &(uint64_t){ choice->within }, sizeof(uint64_t));
	if (!choice->nest || !plan_site_call(site))
		return;
	hook->nest =
		(struct hook_nest){ choice->nest, choice->depth, builder->module->bias + site->function };
	if (choice->depth)
		add_action(builder, actions, ACTION_DEPTH, &(uint64_t){ 0 }, sizeof(uint64_t));
}

static struct error *add_probe(struct builder *builder, action_vec *actions, struct hook *hook)
{
	const struct hook_spec *spec = builder->spec;
	const struct applied_rule *applied = spec->placement->applied;
	const struct bound_plan *bound = spec->placement->bound;
	const struct op is_only_pid[] = { { OP_CONTEXT, .index = CONTEXT_PID },
					  { OP_CONSTANT, .value = applied->only_pid },
					  { OP_COMPARE, .index = OUTCOME_EQUAL } };
	hook->site = builder->module->bias + spec->site->address;
	hook->channel = shared_range_address(&builder->update->target, applied->buffers);
	hook->geometry = bound->rule->geometry;
	hook->loss_counter = bound->rule->loss_counter;
	hook->event = bound->events[bound->plan->events[EVENT_AT_RETURN] ? EVENT_AT_RETURN : EVENT_AT_SITE];
	if (spec->arrives)
		add_passage(builder, actions, ACTION_ARRIVE);
	if (applied->only_pid)
		add_filter(builder, actions, (struct program){ is_only_pid, COUNT_OF(is_only_pid) });
	add_nests(builder, actions, hook);
	return add_list(builder, actions, &spec->site->actions, weight_at_site(spec));
}

static void add_jump(struct builder *builder, action_vec *actions)
{
	const struct hook_spec *spec = builder->spec;
	const struct code_function *function = spec->function->code;
	uint64_t bias = builder->module->bias;
	struct hook_jump jump = { .residence = residence_of(spec->function),
				  .followed = spec->followed,
				  .unbound = spec->unbound };
	if (spec->exit->kind != EXIT_JUMP || !spec->followed)
		jump.destination = add_program(builder, spec->exit->destination);
	jump.own_parts = add_array(builder, NULL, 0, 0);
	for (size_t i = 0; spec->exit->kind == EXIT_INDIRECT && i < function->part_count; i++) {
		/* A jump to the function's own first instruction is a new call. */
		struct code_range part = function->parts[i];
		struct hook_range range = { bias + part.start + (part.start == function->entry),
					    bias + part.end };
		jump.own_parts.count += add_array(builder, &range, 1, sizeof(range)).count;
	}
	add_action(builder, actions, ACTION_JUMP, &jump, sizeof(jump));
}

struct error *hook_serialize(const struct update *update, const struct module *module,
			     const struct hook_spec *spec, struct buffer *bytes)
{
	struct builder builder = { update, module, spec, .bytes = bytes };
	struct hook hook = { .site = module->bias + spec->address };
	scoped_vec action_vec actions = { 0 };
	buffer_append(bytes, &hook, sizeof(hook));
	if (spec->placement)
		TRY(add_probe(&builder, &actions, &hook));
	else if (spec->kind == ACTION_JUMP)
		add_jump(&builder, &actions);
	else if (spec->kind == ACTION_ARRIVE || spec->kind == ACTION_RETURN)
		add_passage(&builder, &actions, spec->kind);
	else
		add_action(&builder, &actions, spec->kind, &spec->argument, sizeof(spec->argument));
	hook.actions = add_array(&builder, actions.items, actions.count, sizeof(*actions.items));
	memcpy(bytes->bytes, &hook, sizeof(hook));
	return NULL;
}
