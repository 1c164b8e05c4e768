/*
 * Gathers drafts into plans. The sites of one plan write the same fields with the same types, so a field is
 * optional if any of them may fail to read it. Sites that disagree on a type get plans of their own.
 */
#include <string.h>

#include "resolve/elf/usdt.h"
#include "resolve/value/callers.h"
#include "resolve/value/draft.h"

struct group {
	VEC(struct draft *) drafts;
	/* The fields that the drafts share. Each has a type, or can fail, if it does so in any draft. */
	VEC(struct draft_field) fields;
	enum probe_shape shape;
	bool only_exits;
	struct arena *arena;
};

static void group_deinit(struct group *group)
{
	vec_deinit(&group->drafts);
	vec_deinit(&group->fields);
}

static bool only_exits(const struct draft *draft)
{
	return draft->evaluation.shape == SHAPE_RETURN || draft->filter.at_exit.count;
}

static bool fits(const struct group *group, const struct draft *draft)
{
	if (draft->fields.count != group->fields.count || only_exits(draft) != group->only_exits)
		return false;
	for (size_t i = 0; i < group->fields.count; i++) {
		const struct draft_field *ours = &group->fields.items[i];
		const struct draft_field *theirs = &draft->fields.items[i];
		if (strcmp(ours->name, theirs->name) != 0 || ours->moment != theirs->moment ||
		    (ours->type && theirs->type && type_hash(0, ours->type) != type_hash(0, theirs->type)))
			return false;
	}
	return true;
}

static void add_to_group(struct group *group, struct draft *draft)
{
	for (size_t i = 0; i < draft->fields.count; i++) {
		const struct draft_field *field = &draft->fields.items[i];
		if (!group->drafts.count)
			vec_push(&group->fields, *field);
		struct draft_field *merged = &group->fields.items[i];
		merged->can_fail |= field->can_fail || !field->type;
		merged->type = merged->type ? merged->type : field->type;
	}
	vec_push(&group->drafts, draft);
}

static bool is_written(const struct draft_field *field, enum plan_event kind)
{
	return (field->moment == MOMENT_EXIT) == (kind != EVENT_AT_SITE);
}

static bool starts_with(const struct draft_field *field, enum op_code code)
{
	return field->program.count && field->program.ops[0].code == code;
}

static bool is_optional(const struct draft_field *field, enum plan_event kind)
{
	return field->can_fail || (kind == EVENT_AT_EARLY_EXIT && !starts_with(field, OP_END));
}

static void describe_fields(const struct group *group, enum plan_event kind, struct field *fields,
			    size_t *count)
{
	vec_for_each(field, &group->fields) {
		if (!is_written(field, kind))
			continue;
		const struct type *type = field->type ? field->type : type_integer(8, true);
		fields[(*count)++] =
			(struct field){ arena_strdup(group->arena, field->name),
					is_optional(field, kind) ? type_optional(group->arena, type) : type };
	}
}

/* In an exit event, the fields that were read at the entry come first. */
static struct event_description *describe_event(const struct group *group, const char *name,
						enum plan_event kind)
{
	struct event_description *event = arena_new(group->arena, struct event_description);
	struct field *fields = arena_alloc(group->arena, group->fields.count, sizeof(*fields));
	const char *suffix = group->shape != SHAPE_CALL ? "" : kind == EVENT_AT_SITE ? "_entry" : "_exit";
	event->name = arena_format(group->arena, "%s%s", name, suffix);
	event->fields = fields;
	if (kind != EVENT_AT_SITE && group->only_exits)
		describe_fields(group, EVENT_AT_SITE, fields, &event->field_count);
	event->entry_field_count = event->field_count;
	describe_fields(group, kind, fields, &event->field_count);
	return event;
}

static bool carries_fields(const struct group *group)
{
	vec_for_each(field, &group->fields) {
		if (group->only_exits && is_written(field, EVENT_AT_SITE))
			return true;
	}
	return false;
}

static void write_field(const struct group *group, const struct draft_field *field, bool with_status,
			enum call_end end, op_list *ops)
{
	if (!with_status)
		return ops_append(ops, field->program);
	size_t try = ops_open(ops, OP_TRY);
	if (!field->type)
		ops_add(ops, OP_FAIL, .index = field->status);
	else if (end != CALL_RETURNED && group->shape == SHAPE_RETURN)
		/* Memory is not yet as the call leaves it. */
		ops_add(ops, OP_FAIL, .index = status_of_end(end));
	else
		ops_append(ops, field->program);
	ops_close(ops, try);
}

static struct plan_action record_action(const struct group *group, const struct draft *draft,
					enum plan_event kind, enum call_end end)
{
	scoped_vec op_list ops = { 0 };
	struct program *fields = arena_alloc(group->arena, draft->fields.count, sizeof(*fields));
	size_t count = 0;
	if (kind != EVENT_AT_SITE && carries_fields(group)) {
		ops_add(&ops, OP_PUT_CARRIED);
		vec_for_each(field, &group->fields)
			count += is_written(field, EVENT_AT_SITE);
	}
	size_t carried = count;
	for (size_t i = 0; i < draft->fields.count; i++) {
		size_t start = ops.count;
		if (!is_written(&draft->fields.items[i], kind))
			continue;
		write_field(group, &draft->fields.items[i], is_optional(&group->fields.items[i], kind), end,
			    &ops);
		fields[count++].count = ops.count - start;
	}
	struct program values = ops_finish(&ops, group->arena);
	for (size_t at = values.count; count--;) {
		at -= fields[count].count;
		fields[count].ops = fields[count].count ? values.ops + at : NULL;
	}
	return (struct plan_action){ ACTION_RECORD, values, .event = kind, .fields = fields,
				     .carried_fields = carried };
}

static struct program copied(struct arena *arena, struct program program)
{
	return (struct program){ arena_copy(arena, program.ops, program.count, sizeof(struct op)),
				 program.count };
}

static void add_notes(const struct draft *draft, struct arena *arena, struct plan_site *site)
{
	struct plan_note *notes = arena_alloc(arena, draft->fields.count, sizeof(*notes));
	site->notes = notes;
	vec_for_each(field, &draft->fields) {
		if (!starts_with(field, OP_DURATION) && !starts_with(field, OP_END))
			notes[site->note_count++] = (struct plan_note){ arena_strdup(arena, field->name),
									arena_strdup(arena, field->note) };
	}
}

static struct action_list list_of_one(struct arena *arena, struct program filter, struct plan_action action)
{
	return (struct action_list){ copied(arena, filter), arena_copy(arena, &action, 1, sizeof(action)),
				     1 };
}

static struct action_list record_at_site(const struct group *group, const struct draft *draft,
					 struct program filter)
{
	return list_of_one(group->arena, filter, record_action(group, draft, EVENT_AT_SITE, CALL_RETURNED));
}

static struct action_list record_at_end(const struct group *group, const struct draft *draft,
					enum call_end end)
{
	enum plan_event event = end == CALL_RETURNED ? EVENT_AT_RETURN : EVENT_AT_EARLY_EXIT;
	return list_of_one(group->arena, draft->filter.at_exit, record_action(group, draft, event, end));
}

static struct action_list open_call(const struct group *group, const struct draft *draft)
{
	struct plan_call *call = arena_new(group->arena, struct plan_call);
	struct plan_action open = { ACTION_OPEN_CALL, .call = call };
	call->frame = copied(group->arena, draft->frame);
	call->kept_count = draft->evaluation.compiler.kept_count;
	for (size_t i = 0; i < call->kept_count; i++)
		call->kept[i] = copied(group->arena, draft->evaluation.compiler.kept[i]);
	if (group->only_exits) {
		struct plan_action entry = record_action(group, draft, EVENT_AT_SITE, CALL_RETURNED);
		open.values = entry.values;
		open.fields = entry.fields;
	} else {
		call->at_entry = record_at_site(group, draft, (struct program){ 0 });
		call->weight = 2;
	}
	call->at_end[CALL_RETURNED] = record_at_end(group, draft, CALL_RETURNED);
	call->at_end[CALL_TAIL_CALLED] = record_at_end(group, draft, CALL_TAIL_CALLED);
	if (group->shape == SHAPE_CALL)
		call->at_end[CALL_UNWOUND] = call->at_end[CALL_UNPAIRED] = call->at_end[CALL_TAIL_CALLED];
	else
		call->at_end[CALL_UNPAIRED] = record_at_end(group, draft, CALL_UNPAIRED);
	return list_of_one(group->arena, draft->filter.at_site, open);
}

static struct plan_site make_site(const struct group *group, const struct draft *draft)
{
	const struct place_site *place = &draft->site.place;
	struct plan_site site = {
		.address = place->address,
		.after = place->after,
		.is_entry = place->is_entry && site_is_first_instruction(&draft->site),
		.semaphore = place->note ? place->note->semaphore : 0,
		.function = place->function,
		.inlined = callers_inlined(&draft->site),
		.actions = group->shape == SHAPE_POINT ? record_at_site(group, draft, draft->filter.at_site)
						       : open_call(group, draft),
		.label = arena_strdup(group->arena, place->label),
	};
	add_notes(draft, group->arena, &site);
	return site;
}

static struct error *make_plan(const struct group *group, const char *name, struct plan *plan)
{
	struct arena *arena = group->arena;
	const struct resolution *resolution = group->drafts.items[0]->site.resolution;
	const struct probe *probe = group->drafts.items[0]->evaluation.probe;
	plan->name = probe->name && !plan->is_optional ? arena_format(arena, "%s (%s)", probe->name, name)
						       : arena_strdup(arena, name);
	plan->objects = arena_copy_vec(arena, &resolution->objects);
	plan->object_count = resolution->objects.count;
	plan->sites = arena_alloc(arena, group->drafts.count, sizeof(*plan->sites));
	vec_for_each(draft, &group->drafts)
		plan->sites[plan->site_count++] = make_site(group, *draft);
	for (enum plan_event event = 0; event < PLAN_EVENT_COUNT; event++) {
		if (event == EVENT_AT_SITE ? group->only_exits : group->shape == SHAPE_POINT)
			continue;
		struct event_description *described = describe_event(group, probe->name ?: name, event);
		described->count_note = plan->count_note;
		plan->events[event] = described;
	}
	return plan_check(plan);
}

struct error *drafts_assemble(struct draft *drafts, size_t count, const char *name, const char *count_note,
			      struct plan_set *plans)
{
	scoped_free bool *is_placed = xalloc(count, sizeof(bool));
	for (size_t first = 0; first < count; first++) {
		if (is_placed[first] || drafts[first].lacks_filter)
			continue;
		scoped(group_deinit) struct group group = { .shape = drafts[first].evaluation.shape,
							    .only_exits = only_exits(&drafts[first]),
							    .arena = &plans->arena };
		for (size_t i = first; i < count; i++) {
			if (i == first ||
			    (!is_placed[i] && !drafts[i].lacks_filter && fits(&group, &drafts[i]))) {
				add_to_group(&group, &drafts[i]);
				is_placed[i] = true;
			}
		}
		struct plan plan = { .is_optional = drafts[first].site.from_glob, .count_note = count_note };
		TRY(make_plan(&group, name, &plan));
		vec_push(&plans->plans, plan);
	}
	return NULL;
}
