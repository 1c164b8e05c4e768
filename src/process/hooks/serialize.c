#include "process/hooks/serialize.h"

#include <string.h>

#include "process/inject/injection.h"

struct builder {
	const struct update *update;
	const struct module *module;
	const struct plan *plan; /* NULL where OP_ADDRESS can only mean the module */
	struct buffer *bytes;
};

static struct hook_program add_array(struct builder *builder, const void *items, size_t count, size_t size)
{
	struct hook_program array = { (uint32_t)builder->bytes->size, (uint32_t)count };
	buffer_append(builder->bytes, items, count * size);
	return array;
}

static struct hook_program add_program(struct builder *builder, struct program program)
{
	struct hook_program added = add_array(builder, program.ops, program.count, sizeof(struct op));
	struct op *ops = (struct op *)(builder->bytes->bytes + added.offset);
	for (struct op *op = ops; op < ops + program.count; op += op_length(op)) {
		if (op->code != OP_ADDRESS)
			continue;
		const struct module *module =
			op->index ? modules_with(&builder->update->modules, builder->plan->objects[op->index])
				  : builder->module;
		*op = (struct op){ .code = OP_CONSTANT,
				   .value = (int64_t)((uint64_t)op->value + module->bias) };
	}
	return added;
}

static struct hook_program add_filter(struct builder *builder, uint32_t only_pid, struct program filter)
{
	if (!only_pid)
		return add_program(builder, filter);
	scoped_vec op_list ops = { 0 };
	ops_add(&ops, OP_CONTEXT, .index = CONTEXT_PID);
	ops_add(&ops, OP_CONSTANT, .value = only_pid);
	ops_add(&ops, OP_COMPARE, .index = OUTCOME_EQUAL);
	if (filter.count) {
		ops_add(&ops, OP_PICK);
		size_t rejected = ops_open(&ops, OP_SKIP_IF_ZERO);
		ops_add(&ops, OP_DROP);
		ops_append(&ops, filter);
		ops_close(&ops, rejected);
	}
	return add_program(builder, (struct program){ ops.items, ops.count });
}

/* The context's steps and the record's lie one after the other, and so are one program. */
static struct error *add_event(struct builder *builder, struct event_binding binding, struct program context,
			       struct program record, uint32_t carried_size, struct hook_event *event)
{
	struct program_facts facts;
	*event = (struct hook_event){ binding.id, binding.key, 0,
				      add_program(builder, binding.key ? context : (struct program){ 0 }) };
	event->record.count += add_program(builder, record).count;
	struct program whole = { (const struct op *)(builder->bytes->bytes + event->record.offset),
				 event->record.count };
	TRY(program_check(whole, 0, &facts));
	event->max_size = (uint32_t)facts.output_size;
	for (const struct op *op = whole.ops; op < whole.ops + whole.count; op += op_length(op))
		event->max_size += op->code == OP_PUT_CARRIED ? carried_size : 0;
	if (event->max_size > EVENT_SIZE_LIMIT)
		return error_new(
			ERROR_USAGE,
			"an event could take %u bytes, and the limit is %d; fetch fewer or smaller values",
			event->max_size, EVENT_SIZE_LIMIT);
	return NULL;
}

static struct error *describe_probe(struct builder *builder, const struct hook_spec *spec, struct hook *hook)
{
	const struct bound_plan *bound = spec->placement->bound;
	const struct probe_rule *rule = bound->rule;
	const struct plan_site *site = spec->site;
	builder->plan = bound->plan;
	hook->site = builder->module->bias + site->address;
	hook->channel = shared_range_address(&builder->update->target, spec->placement->applied->buffers);
	hook->geometry = rule->geometry;
	hook->loss_counter = rule->loss_counter;
	hook->filter = add_filter(builder, spec->placement->applied->only_pid, site->filter);
	TRY(add_event(builder, bound->event, rule->context, site->record, 0, &hook->event));
	if (spec->kind == HOOK_POINT)
		return NULL;

	uint32_t carried_size = hook->event.key ? 0 : hook->event.max_size;
	hook->arrives = spec->arrives;
	hook->is_inside = site->address != site->function;
	hook->reports_unwound = bound->plan->reports_unwound;
	hook->frame = add_program(builder, site->frame);
	hook->exit_filter = add_program(builder, site->exit_filter);
	TRY(add_event(builder, bound->exit_event, rule->context, site->exit_record, carried_size,
		      &hook->exit_event));
	TRY(add_event(builder, bound->early_event, rule->context, site->early_record, carried_size,
		      &hook->early_event));
	struct hook_program kept[OP_KEPT_LIMIT];
	for (size_t i = 0; i < site->kept_count; i++)
		kept[i] = add_program(builder, site->kept[i]);
	hook->kept = add_array(builder, kept, site->kept_count, sizeof(*kept));
	return NULL;
}

static void describe_jump(struct builder *builder, const struct hook_spec *spec, struct hook *hook)
{
	const struct code_function *function = spec->function->code;
	uint64_t bias = builder->module->bias;
	hook->followed = spec->followed;
	hook->unbound = spec->unbound;
	if (spec->exit->kind != EXIT_JUMP)
		hook->destination = add_program(builder, spec->exit->destination);
	hook->own_parts.offset = (uint32_t)builder->bytes->size;
	for (size_t i = 0; spec->exit->kind == EXIT_INDIRECT && i < function->part_count; i++) {
		/* A jump to the function's own first instruction is a new call. */
		struct code_range part = function->parts[i];
		struct hook_range range = { bias + part.start + (part.start == function->entry),
					    bias + part.end };
		hook->own_parts.count += add_array(builder, &range, 1, sizeof(range)).count;
	}
}

struct error *hook_serialize(const struct update *update, const struct module *module,
			     const struct hook_spec *spec, struct buffer *bytes)
{
	struct builder builder = { update, module, NULL, bytes };
	struct hook hook;
	memset(&hook, 0, sizeof(hook)); /* its padding is hashed too */
	buffer_append(bytes, &hook, sizeof(hook));
	hook.kind = spec->kind;
	hook.site = module->bias + spec->address;
	if (spec->placement)
		TRY(describe_probe(&builder, spec, &hook));
	else if (spec->kind == HOOK_JUMP)
		describe_jump(&builder, spec, &hook);
	else if (spec->kind == HOOK_LOADER)
		hook.loader_state = spec->argument;
	else if (spec->kind == HOOK_MEMORY_CALL)
		hook.is_in_loader = module->is_loader;
	else
		hook.system_call = (int64_t)spec->argument;
	memcpy(bytes->bytes, &hook, sizeof(hook));
	return NULL;
}
