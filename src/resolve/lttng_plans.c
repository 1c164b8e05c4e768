/*
 * The site of such a plan is a function of Sonde's that the provider calls, with the hit's values laid out in
 * its second argument (model/lttng_abi.h). The ops copy those into the layout of a trace. They trust the
 * addresses of strings and arrays, as LTTng does, since the provider has given them out to be recorded.
 */
#include "resolve/lttng_plans.h"

#include <string.h>

#include "base/glob.h"
#include "base/nearest.h"
#include "expr/compiler.h"
#include "language/events.h"
#include "machine/machine.h"
#include "model/context.h"
#include "resolve/elf/lttng_providers.h"

/* What an event's fields leave for its contexts. */
#define CONTEXT_ROOM 1024

#define DOUBLE_FRACTION_BITS 52
#define SINGLE_FRACTION_BITS 23
#define DOUBLE_INFINITE_EXPONENT 0x7ff
/* What a double's exponent has more than a single's. */
#define EXPONENT_DIFFERENCE (1023 - 127)

static void push_word(op_list *ops, uint32_t offset)
{
	ops_add(ops, OP_REGISTER, .index = MACHINE_SECOND_ARGUMENT);
	ops_add(ops, OP_LOAD, OP_TRUSTED, sizeof(uint64_t), .value = offset);
}

static void push_exponent(op_list *ops, uint32_t offset)
{
	push_word(ops, offset);
	ops_apply_constant(ops, OP_SHIFT_RIGHT, DOUBLE_FRACTION_BITS);
	ops_apply_constant(ops, OP_AND, DOUBLE_INFINITE_EXPONENT);
}

/* Opens a skip over ops that are only for exponents with one of those outcomes. */
static size_t open_case(op_list *ops, uint32_t offset, uint32_t outcomes, int64_t exponent)
{
	push_exponent(ops, offset);
	ops_add(ops, OP_CONSTANT, .value = exponent);
	ops_add(ops, OP_COMPARE, .index = outcomes);
	return ops_open(ops, OP_SKIP_IF_ZERO);
}

/* Pushes the bits of the float that a double was made from. Nothing needs rounding. */
static void push_single(op_list *ops, uint32_t offset)
{
	const int64_t fraction = ((int64_t)1 << DOUBLE_FRACTION_BITS) - 1;
	const int surplus = DOUBLE_FRACTION_BITS - SINGLE_FRACTION_BITS;
	push_word(ops, offset);
	ops_apply_constant(ops, OP_AND, INT64_MAX);
	ops_apply_constant(ops, OP_SHIFT_RIGHT, surplus);
	size_t is_zero = open_case(ops, offset, OUTCOME_GREATER, 0);
	ops_apply_constant(ops, OP_SUBTRACT, (int64_t)EXPONENT_DIFFERENCE << SINGLE_FRACTION_BITS);
	size_t is_finite = open_case(ops, offset, OUTCOME_EQUAL, DOUBLE_INFINITE_EXPONENT);
	ops_apply_constant(ops, OP_SUBTRACT, (int64_t)EXPONENT_DIFFERENCE << SINGLE_FRACTION_BITS);
	ops_close(ops, is_finite);
	size_t is_normal = open_case(ops, offset, OUTCOME_LESS | OUTCOME_EQUAL, EXPONENT_DIFFERENCE);
	ops_add(ops, OP_DROP);
	push_word(ops, offset);
	ops_apply_constant(ops, OP_AND, fraction);
	ops_apply_constant(ops, OP_OR, fraction + 1);
	ops_add(ops, OP_CONSTANT, .value = EXPONENT_DIFFERENCE + surplus + 1);
	push_exponent(ops, offset);
	ops_add(ops, OP_SUBTRACT);
	ops_add(ops, OP_SHIFT_RIGHT);
	ops_close(ops, is_normal);
	ops_close(ops, is_zero);
	push_word(ops, offset);
	ops_apply_constant(ops, OP_SHIFT_RIGHT, 63);
	ops_apply_constant(ops, OP_SHIFT_LEFT, 31);
	ops_add(ops, OP_OR);
}

static void push_number(op_list *ops, const struct provided_field *field)
{
	if (field->type->kind == TYPE_FLOAT && field->type->size == sizeof(float))
		push_single(ops, field->offset);
	else
		push_word(ops, field->offset);
}

static void write_elements(op_list *ops, const struct provided_field *field, size_t room)
{
	const struct type *type = field->type;
	uint32_t count = field->offset;
	uint32_t address = field->offset + sizeof(uint64_t);
	uint16_t size = (uint16_t)type->element->size;
	uint8_t flags = OP_TRUSTED | (field->is_swapped ? OP_SWAPPED : 0);
	bool is_array = type->kind == TYPE_ARRAY;
	if (is_array && !type->count)
		return;
	/* Elements at NULL lose the event, and not the program. */
	push_word(ops, count);
	size_t is_empty = ops_open(ops, OP_SKIP_IF_ZERO);
	push_word(ops, address);
	ops_fail_unless(ops, VALUE_BAD_ADDRESS);
	ops_close(ops, is_empty);
	if (!is_array)
		push_word(ops, count);
	if (type->element->is_text) {
		if (!is_array)
			ops_add(ops, OP_PUT, .size = sizeof(uint32_t));
		push_word(ops, address);
		push_word(ops, count);
		ops_add(ops, OP_PUT_TEXT, OP_TRUSTED | OP_WHOLE | OP_PADDED,
			.value = (int64_t)(is_array ? type->count : room));
		return;
	}
	push_word(ops, address);
	if (is_array)
		ops_add(ops, OP_PUT_MEMORY, flags, size, .value = (int64_t)(type->count * size));
	else
		ops_add(ops, OP_PUT_ELEMENTS, flags | OP_WHOLE, size, .value = (int64_t)(room / size));
}

/* `room` is how many bytes a string or a sequence may have. */
static struct program write_field(const struct provided_field *field, size_t room, struct arena *arena)
{
	scoped_vec op_list ops = { 0 };
	if (field->type->element) {
		write_elements(&ops, field, room);
	} else if (field->type->kind == TYPE_STRING) {
		push_word(&ops, field->offset);
		ops_add(&ops, OP_CONSTANT, .value = (int64_t)room + 1);
		ops_add(&ops, OP_PUT_TEXT, OP_TRUSTED | OP_WHOLE, .value = (int64_t)room);
	} else {
		push_number(&ops, field);
		ops_add(&ops, OP_PUT, .size = (uint16_t)field->type->size);
	}
	return ops_finish(&ops, arena);
}

/* Shares out what the fields of a fixed size leave of an event. */
static struct error *find_room(const struct provided_event *event, const struct probe *probe, size_t *room)
{
	size_t taken = CONTEXT_ROOM;
	size_t sharers = 0;
	for (size_t i = 0; i < probe->fetch_count; i++)
		taken += backtrace_size((size_t)probe->fetches[i].value->number);
	for (size_t i = 0; i < event->field_count; i++) {
		size_t size = event->fields[i].is_recorded ? type_fixed_size(event->fields[i].type) : 0;
		sharers += size == SIZE_MAX;
		taken += (size == SIZE_MAX ? sizeof(uint32_t) : size) + 1;
	}
	if (taken + sharers * sizeof(uint64_t) > EVENT_SIZE_LIMIT)
		return error_new(ERROR_UNSUPPORTED,
				 "it takes more than %d bytes; rebuild its provider against sonde-lttng-ust",
				 EVENT_SIZE_LIMIT - CONTEXT_ROOM);
	*room = (EVENT_SIZE_LIMIT - taken) / MAX(sharers, 1);
	return NULL;
}

struct event_compiler {
	struct compiler compiler;
	const struct provided_event *event;
};

static struct value value_of(const struct provided_field *field, struct arena *arena)
{
	const struct type *type = field->type;
	struct source_type described = *source_type_of_recorded(type, arena);
	if (field->is_swapped) {
		struct source_type element = *source_type_target(&described);
		element.is_big_endian = true;
		described.target = source_type_new(arena, element);
	}
	struct value value = { .type = source_type_new(arena, described) };
	scoped_vec op_list ops = { 0 };
	scoped_vec op_list length = { 0 };
	if (!type->element && type->kind != TYPE_STRING) {
		push_number(&ops, field);
		value_become_word(&value, value.type, &ops, arena);
		return value;
	}
	push_word(&ops, field->offset + (type->element ? sizeof(uint64_t) : 0));
	if (type->element && (type->kind == TYPE_SEQUENCE || !type->count))
		push_word(&length, field->offset);
	value.location =
		location_of_piece(arena, (struct piece){ PIECE_MEMORY, .program = ops_finish(&ops, arena) });
	value.length = ops_finish(&length, arena);
	return value;
}

static struct error *find(struct compiler *compiler, const struct expression *root,
			  const struct expression *accessor, struct value *value)
{
	(void)accessor;
	if (root->kind == EXPRESSION_CONTEXT)
		return compile_context(compiler, root->text, value);
	const struct provided_event *event = ((struct event_compiler *)compiler)->event;
	const char *name = expression_field_name(root, compiler->arena);
	scoped(nearest_deinit) struct nearest nearest = { .wanted = name };
	for (size_t i = 0; i < event->field_count; i++) {
		struct provided_field field = event->fields[i];
		bool is_length = field.type->kind == TYPE_SEQUENCE &&
				 !strcmp(name, arena_format(compiler->arena, "_%s_length", field.name));
		if (is_length)
			field = (struct provided_field){ name, type_integer(sizeof(uint32_t), false),
							 .offset = field.offset };
		if (!strcmp(field.name, name)) {
			*value = value_of(&field, compiler->arena);
			return NULL;
		}
		nearest_offer(&nearest, field.name);
	}
	return nearest_hint(&nearest, error_new(ERROR_NOT_FOUND, "it has no field '%s'", name));
}

static struct error *match_caller(struct compiler *compiler, const char *pattern, op_list *ops)
{
	(void)compiler;
	ops_add(ops, OP_CALLER_MATCHES, .value = (int64_t)caller_pattern_hash(pattern));
	return NULL;
}

static struct error *make_filter(const struct provided_event *event, const struct expression *filter,
				 struct arena *arena, struct program *program)
{
	static const struct value_source source = { .find = find, .match_caller = match_caller };
	scoped(arena_deinit) struct arena scratch = { 0 };
	struct event_compiler compiler = { { &source, .arena = &scratch }, event };
	struct compiled_filter compiled;
	TRY(compile_filter(&compiler.compiler, filter, &compiled));
	scoped_vec op_list ops = { 0 };
	struct program_facts facts;
	TRY(program_check(compiled.at_site, compiled.at_site.count > 0, &facts));
	ops_append(&ops, compiled.at_site);
	ops_turn_failures_false(&ops);
	*program = ops_finish(&ops, arena);
	return NULL;
}

static struct error *make_record(const struct provided_event *event, const struct probe *probe,
				 struct arena *arena, struct plan_action *record,
				 struct event_description *description)
{
	size_t room = 0;
	TRY(find_room(event, probe, &room));
	size_t count = 0;
	struct field *fields = arena_alloc(arena, event->field_count + probe->fetch_count, sizeof(*fields));
	struct program *programs =
		arena_alloc(arena, event->field_count + probe->fetch_count, sizeof(*programs));
	for (const struct provided_field *field = event->fields; field < event->fields + event->field_count;
	     field++) {
		if (!field->is_recorded)
			continue;
		fields[count] = (struct field){ field->name, field->type };
		programs[count++] = write_field(field, room, arena);
	}
	for (size_t at = 0; at < probe->fetch_count; at++) {
		const struct fetch *fetch = &probe->fetches[at];
		for (size_t i = 0; i < count; i++) {
			if (!strcmp(fields[i].name, fetch->name))
				return error_new(ERROR_USAGE,
						 "it has a field '%s' of its own; write NAME=%.*s",
						 fetch->name, SPELLED(fetch->value));
		}
		bool is_caller = fetch->value->kind == EXPRESSION_CALLER;
		fields[count] = (struct field){ fetch->name, is_caller ? type_caller() : type_backtrace() };
		programs[count++] = program_of_op(arena, backtrace_op(fetch->value->number));
	}
	scoped_vec op_list all = { 0 };
	for (size_t i = 0; i < count; i++)
		ops_append(&all, programs[i]);
	*record = (struct plan_action){ ACTION_RECORD, ops_finish(&all, arena), EVENT_AT_SITE,
					.fields = programs };
	*description = (struct event_description){ event->name, .fields = fields, .field_count = count,
						   .has_log_level = true, .log_level = event->log_level };
	return NULL;
}

static struct error *add_plan(const struct provided_event *event, struct object *object,
			      const struct probe *probe, struct plan_set *plans)
{
	struct arena *arena = &plans->arena;
	struct plan_action *record = arena_alloc(arena, 1, sizeof(*record));
	struct event_description description;
	TRY(make_record(event, probe, arena, record, &description));
	struct plan plan = { .events[EVENT_AT_SITE] = event_description_copy(arena, &description),
			     .objects = arena_copy(arena, &object, 1, sizeof(object)),
			     .object_count = 1,
			     .site_count = 1 };
	plan.name = plan.events[EVENT_AT_SITE]->name;
	struct plan_receiver receiver = { event->provider, event->index, plan.name, event->provider_length };
	struct plan_site site = { .address = event->callback,
				  .function = event->callback,
				  .inlined = BACKTRACE_INNERMOST,
				  .receiver = arena_copy(arena, &receiver, 1, sizeof(receiver)),
				  .actions = { .items = record, .count = 1 },
				  .label = plan.name };
	if (probe->filter)
		TRY(make_filter(event, probe->filter, arena, &site.actions.filter));
	plan.sites = arena_copy(arena, &site, 1, sizeof(site));
	TRY(plan_check(&plan));
	vec_push(&plans->plans, plan);
	return NULL;
}

/* Whether the glob may be meant for the events that were refused. */
static bool concerns(const struct probe *probe, const struct provider_refusal *refusal)
{
	if (!refusal->name || glob_matches_text(probe->place.symbol, refusal->name))
		return true;
	return glob_matches_text(refusal->name, probe->place.symbol);
}

struct error *lttng_plans_add(const struct probe *probe, const struct resolve_scope *scope,
			      struct plan_set *plans)
{
	bool is_glob = strpbrk(probe->place.symbol, "*?[");
	scoped_error struct error *first = NULL;
	size_t before = plans->plans.count;
	size_t skipped = 0;
	for (size_t i = 0; i < scope->object_count && !probe_fetches_values(probe); i++) {
		const struct lttng_providers *providers = object_lttng_providers(scope->objects[i]);
		vec_for_each(refusal, &providers->refusals) {
			if (concerns(probe, refusal))
				vec_push(&plans->remarks, arena_strdup(&plans->arena, refusal->message));
		}
		vec_for_each(event, &providers->events) {
			if (!probe_takes_event(probe, event->name, event->log_level))
				continue;
			scoped_error struct error *error = add_plan(event, scope->objects[i], probe, plans);
			if (error && !skipped++)
				first = error_prefix(take(error), "%s", event->name);
		}
	}
	if (first && !is_glob) {
		first->kind = ERROR_USAGE;
		return take(first);
	}
	if (first)
		vec_push(&plans->remarks,
			 arena_format(&plans->arena, "skipped %zu of %zu events; the first: %s", skipped,
				      skipped + plans->plans.count - before, first->message));
	return NULL;
}
