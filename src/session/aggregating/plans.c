/*
 * Each ACTION_RECORD becomes an ACTION_AGGREGATE, which reads only the fields that are keys or measures.
 *
 * A function's entry and exit are two events, and yet a call counts once. If the tables need nothing of its
 * exit, it counts at its entry, and no call is opened, so that no exit is hooked. Otherwise it counts at its
 * end, and the open call holds what the entry gave: numbers as kept words, and other keys as carried bytes.
 */
#include "session/aggregating/plans.h"

#include <string.h>

#include "ctf/call_names.h"
#include "session/aggregating/rows.h"

/* A stub may store a word past the bytes that it writes. */
#define OVERHANG sizeof(uint64_t)

struct rewriting {
	struct arena *arena;
	const struct plan_aggregation *how;
	struct row_choice choice;
	/* The fields of a whole hit: those of the site or entry, and then any of the exit's. */
	const struct field *fields;
	size_t entry_count;
	size_t skipped; /* of those, how many come before the first field of an exit event */
	bool counts_at_end;
};

/* Fails where width_narrowed() would change the top of the stack, since readers add up no such number. */
static void refuse_doubt(op_list *ops, enum width_guess guess)
{
	ops_add(ops, OP_PICK);
	if (guess == WIDTH_MAYBE_INT) {
		ops_apply_constant(ops, OP_SHIFT_RIGHT, 31);
		ops_add(ops, OP_CONSTANT, .value = 1);
	} else {
		ops_add(ops, OP_EXTEND, guess == WIDTH_LIKELY_INT ? OP_SIGNED : 0,
			.size = guess == WIDTH_LIKELY_INT ? 32 : 8);
		ops_add(ops, OP_PICK, .index = 1);
	}
	ops_add(ops, OP_SUBTRACT);
	size_t is_sure = ops_open(ops, guess == WIDTH_MAYBE_INT ? OP_SKIP_IF_NONZERO : OP_SKIP_IF_ZERO);
	ops_add(ops, OP_FAIL, .index = VALUE_UNSUPPORTED);
	ops_close(ops, is_sure);
}

/* Turns the ops that write the field of the choice's number `index`, with or without a status, into ops that
 * leave it on the stack. */
static bool number_from_field(const struct rewriting *rewriting, size_t index, struct program field,
			      struct program *number)
{
	const struct type *type = rewriting->fields[rewriting->choice.numbers[index]].type;
	scoped_vec op_list ops = { 0 };
	const struct op *end = field.ops + field.count;
	type = type->kind == TYPE_OPTIONAL ? type->element : type;
	for (const struct op *op = field.ops; op < end; op += op_length(op)) {
		if (op == field.ops && op->code == OP_TRY)
			continue;
		if (op + 1 != end || op->code != OP_PUT)
			ops_append(&ops, (struct program){ op, op_length(op) });
		else if (op->size < sizeof(uint64_t))
			ops_add(&ops, OP_EXTEND, type->is_signed ? OP_SIGNED : 0, .size = 8 * op->size);
	}
	if (type->guess && index >= rewriting->choice.shape.word_count)
		refuse_doubt(&ops, type->guess);
	struct program_facts facts;
	*number = ops_finish(&ops, rewriting->arena);
	return !error_drop(program_check(*number, 1, &facts)) && !facts.output_size;
}

/* The ops of the keys that are bytes, among the fields from `first` to `end`. `programs` begins with the
 * field `skipped`. */
static void append_bytes(const struct rewriting *rewriting, const struct program *programs, size_t skipped,
			 size_t first, size_t end, op_list *ops)
{
	for (size_t i = 0; i < rewriting->choice.byte_field_count; i++) {
		size_t field = rewriting->choice.bytes[i];
		if (field >= first && field < end)
			ops_append(ops, programs[field - skipped]);
	}
}

static size_t output_size(struct program program)
{
	struct program_facts facts;
	return error_drop(program_check(program, 0, &facts)) ? TABLE_ROW_LIMIT : facts.output_size;
}

/* `carried` is the most that OP_PUT_CARRIED writes. */
static bool make_list(const struct rewriting *rewriting, struct plan_action action, size_t carried,
		      struct action_list *list)
{
	size_t bytes = output_size(rewriting->how->context) + carried + output_size(action.values);
	action.kind = ACTION_AGGREGATE;
	action.shape = rewriting->choice.shape;
	list->items = arena_copy(rewriting->arena, &action, 1, sizeof(action));
	list->count = 1;
	return row_room(action.shape, bytes) + OVERHANG <= TABLE_ROW_LIMIT;
}

/* Replaces the list's action by one that counts what `record` would have written at the site. */
static bool count_at_site(const struct rewriting *rewriting, const struct plan_action *record,
			  struct action_list *list)
{
	const struct row_choice *choice = &rewriting->choice;
	struct program *numbers =
		arena_alloc(rewriting->arena, row_choice_number_count(choice), sizeof(*numbers));
	scoped_vec op_list bytes = { 0 };
	for (size_t i = 0; i < row_choice_number_count(choice); i++) {
		size_t field = choice->numbers[i];
		if (!number_from_field(rewriting, i, record->fields[field], &numbers[i]))
			return false;
	}
	append_bytes(rewriting, record->fields, 0, 0, SIZE_MAX, &bytes);
	struct plan_action action = { .values = ops_finish(&bytes, rewriting->arena),
				      .event = EVENT_AT_SITE,
				      .numbers = numbers };
	return make_list(rewriting, action, 0, list);
}

/* `at_entry` has the programs for the numbers that the entry gave. */
static bool count_at_end(const struct rewriting *rewriting, const struct program *at_entry,
			 struct program carried, struct action_list *list)
{
	const struct row_choice *choice = &rewriting->choice;
	const struct plan_action *record = list->items;
	struct program *numbers =
		arena_copy(rewriting->arena, at_entry, row_choice_number_count(choice), sizeof(*numbers));
	scoped_vec op_list bytes = { 0 };
	for (size_t i = 0; i < row_choice_number_count(choice); i++) {
		size_t field = choice->numbers[i];
		if (field >= rewriting->entry_count &&
		    !number_from_field(rewriting, i, record->fields[field - rewriting->skipped], &numbers[i]))
			return false;
	}
	if (carried.count)
		ops_add(&bytes, OP_PUT_CARRIED);
	append_bytes(rewriting, record->fields, rewriting->skipped, rewriting->entry_count, SIZE_MAX, &bytes);
	struct plan_action action = { .values = ops_finish(&bytes, rewriting->arena),
				      .event = record->event,
				      .numbers = numbers };
	return make_list(rewriting, action, output_size(carried), list);
}

static bool is_one_record(const struct action_list *list)
{
	return list->count == 1 && list->items->kind == ACTION_RECORD && list->items->fields;
}

/* `entry` writes the entry's fields. `values` becomes what the call carries. */
static bool count_call(const struct rewriting *rewriting, const struct plan_action *entry,
		       struct plan_call *call, struct program *values)
{
	const struct row_choice *choice = &rewriting->choice;
	struct program at_entry[2 * ROW_VALUE_LIMIT] = { 0 };
	scoped_vec op_list carried = { 0 };
	for (size_t i = 0; i < row_choice_number_count(choice); i++) {
		size_t field = choice->numbers[i];
		if (field >= rewriting->entry_count)
			continue;
		if (call->kept_count == OP_KEPT_LIMIT ||
		    !number_from_field(rewriting, i, entry->fields[field], &call->kept[call->kept_count]))
			return false;
		at_entry[i] = program_of_op(rewriting->arena,
					    (struct op){ OP_KEPT, .index = (uint32_t)call->kept_count++ });
	}
	append_bytes(rewriting, entry->fields, 0, 0, rewriting->entry_count, &carried);
	*values = ops_finish(&carried, rewriting->arena);
	call->at_entry = (struct action_list){ 0 };
	for (struct action_list *list = call->at_end; list < call->at_end + CALL_END_COUNT; list++) {
		if (list->count &&
		    (!is_one_record(list) || !count_at_end(rewriting, at_entry, *values, list)))
			return false;
	}
	return true;
}

static bool reads_duration(struct program program)
{
	for (size_t at = 0; at < program.count; at += op_length(&program.ops[at])) {
		if (program.ops[at].code == OP_DURATION)
			return true;
	}
	return false;
}

static bool needs_time(const struct plan_call *call)
{
	bool is_needed = false;
	for (const struct action_list *list = call->at_end; list < call->at_end + CALL_END_COUNT; list++) {
		if (!list->count)
			continue;
		struct row_shape shape = list->items->shape;
		is_needed |= reads_duration(list->filter) || reads_duration(list->items->values);
		for (size_t i = 0; i < (size_t)shape.word_count + shape.measure_count; i++)
			is_needed |= reads_duration(list->items->numbers[i]);
	}
	return is_needed;
}

static bool rewrite_site(const struct rewriting *rewriting, struct plan_site *site)
{
	struct action_list *list = &site->actions;
	const struct plan_call *call = plan_site_call(site);
	if (!call)
		return is_one_record(list) && count_at_site(rewriting, list->items, list);
	if (list->count != 1 || (call->at_entry.count && !is_one_record(&call->at_entry)))
		return false;
	const struct plan_action *entry = call->at_entry.count ? call->at_entry.items : list->items;
	if (!rewriting->counts_at_end && !rewriting->how->keeps_calls)
		return count_at_site(rewriting, entry, list);
	struct plan_action *open = arena_copy(rewriting->arena, list->items, 1, sizeof(*open));
	struct plan_call *changed = arena_copy(rewriting->arena, call, 1, sizeof(*call));
	list->items = open;
	open->call = changed;
	changed->weight = MIN(call->weight, 1);
	if (!rewriting->counts_at_end)
		memset(changed->at_end, 0, sizeof(changed->at_end));
	if (rewriting->counts_at_end ? !count_call(rewriting, entry, changed, &open->values)
				     : !count_at_site(rewriting, entry, &changed->at_entry))
		return false;
	changed->is_untimed = !needs_time(changed);
	return true;
}

/* A `%return` opens calls too, but is no function to a reader, and writes nothing for one that is unwound. */
static bool is_of_calls(const struct plan *plan)
{
	const struct plan_call *call = plan_site_call(plan->sites);
	return call && call->at_end[CALL_UNWOUND].count;
}

/* Describes a whole hit that ends with that event. A call has the name of its function. */
static struct event_description whole_hit(const struct plan *plan, enum plan_event last,
					  const struct rewriting *rewriting)
{
	const struct event_description *entry = plan->events[EVENT_AT_SITE];
	struct event_description whole = *plan->events[last];
	scoped_vec VEC(struct field) fields = { 0 };
	for (size_t i = 0; entry && last != EVENT_AT_SITE && i < entry->field_count; i++)
		vec_push(&fields, entry->fields[i]);
	for (size_t i = 0; i < whole.field_count; i++)
		vec_push(&fields, whole.fields[i]);
	if (is_of_calls(plan)) {
		scoped_free char *function = function_name_of(whole.name);
		whole.name = arena_strdup(rewriting->arena, function ?: whole.name);
	}
	whole.fields = arena_copy_vec(rewriting->arena, &fields);
	whole.field_count = fields.count;
	whole.context = rewriting->how->context_fields;
	whole.context_count = rewriting->how->context_count;
	return whole;
}

/* In a plan that records only exits, the entry's fields are those that an exit does not write itself. */
static size_t count_entry_fields(const struct plan *plan)
{
	if (plan->events[EVENT_AT_SITE])
		return plan->events[EVENT_AT_SITE]->field_count;
	const struct plan_action *exit = plan_site_call(plan->sites)->at_end[CALL_RETURNED].items;
	return exit->carried_fields;
}

static bool needs_exit(const struct rewriting *rewriting)
{
	const struct row_choice *choice = &rewriting->choice;
	bool is_needed = false;
	for (size_t i = 0; i < row_choice_number_count(choice); i++)
		is_needed |= choice->numbers[i] >= rewriting->entry_count;
	for (size_t i = 0; i < choice->byte_field_count; i++)
		is_needed |= choice->bytes[i] >= rewriting->entry_count;
	return is_needed;
}

bool plan_aggregate(struct plan *plan, const struct plan_aggregation *how, struct arena *arena)
{
	const struct event_description *entry = plan->events[EVENT_AT_SITE];
	struct rewriting rewriting = { arena, how, .entry_count = count_entry_fields(plan) };
	struct event_description whole =
		whole_hit(plan, plan->events[EVENT_AT_RETURN] ? EVENT_AT_RETURN : EVENT_AT_SITE, &rewriting);
	if (!row_choose(how->aggregation, &whole, is_of_calls(plan), &rewriting.choice))
		return false;
	rewriting.fields = whole.fields;
	rewriting.skipped = entry ? entry->field_count : 0;
	rewriting.counts_at_end = !entry || needs_exit(&rewriting);

	struct plan changed = *plan;
	changed.sites = arena_copy(arena, plan->sites, plan->site_count, sizeof(*plan->sites));
	for (size_t i = 0; i < plan->site_count; i++) {
		if (!rewrite_site(&rewriting, &changed.sites[i]))
			return false;
	}
	for (enum plan_event event = 0; event < PLAN_EVENT_COUNT; event++) {
		changed.events[event] = NULL;
		if (!plan->events[event] || (event != EVENT_AT_SITE) != rewriting.counts_at_end)
			continue;
		whole = whole_hit(plan, event, &rewriting);
		changed.events[event] = row_describe(&whole, &rewriting.choice, arena);
	}
	changed.reads_wild_memory = false;
	if (error_drop(plan_check(&changed)))
		return false;
	*plan = changed;
	return true;
}
