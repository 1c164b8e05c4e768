/*
 * A row's key may be finer than the one that the user named, since the reader groups rows again: `req.id`
 * makes all of `req` a key. So this file only finds the fields in which the names begin.
 *
 * The fields of a row's event are its keys that are bytes, its count, its keys
 * that are words, and its measures. The first of those come straight from the table.
 */
#include "session/aggregating/rows.h"

#include <string.h>

#include "base/text.h"
#include "ctf/call_names.h"
#include "ctf/format.h"
#include "language/probe.h"
#include "model/context.h"

_Static_assert(AGGREGATION_KEY_LIMIT <= ROW_VALUE_LIMIT && AGGREGATION_MEASURE_LIMIT <= ROW_VALUE_LIMIT,
	       "a row has room for every key and measure");

#define NO_FIELD SIZE_MAX

/* The name of the count says whose the rows are. */
static const char *const count_fields[] = { [ROW_OF_ANYBODY] = ROW_COUNT_FIELD,
					    [ROW_OF_PROCESS] = ROW_COUNT_FIELD "_of_process",
					    [ROW_OF_THREAD] = ROW_COUNT_FIELD "_of_thread" };

/* What a name that the user typed begins with. */
struct root {
	const char *name;
	bool is_context; /* by its spelling; a plain name may be one too */
	bool is_whole;	 /* the name is no longer path */
};

static bool find_root(const char *typed, struct arena *arena, struct root *root)
{
	const struct expression *path;
	if (error_drop(filter_parse(typed, arena, &path)) || !expression_is_value(path))
		return false;
	const struct expression *start = path;
	while (start->kind == EXPRESSION_MEMBER || start->kind == EXPRESSION_INDEX)
		start = start->left;
	root->is_context = start->kind == EXPRESSION_CONTEXT;
	root->is_whole = start == path;
	root->name = root->is_context ? start->text : expression_field_name(start, arena);
	return root->name;
}

/* `*found` may become NO_FIELD. False if there are two, as where a call's entry has its own `end`. */
static bool find_field(const struct event_description *event, const struct root *root, size_t *found)
{
	*found = NO_FIELD;
	for (size_t i = 0; !root->is_context && i < event->field_count; i++) {
		if (strcmp(event->fields[i].name, root->name) != 0)
			continue;
		if (*found != NO_FIELD)
			return false;
		*found = i;
	}
	return true;
}

static const struct type *without_status(const struct type *type)
{
	return type->kind == TYPE_OPTIONAL ? type->element : type;
}

static bool is_word(const struct type *type)
{
	enum type_kind kind = without_status(type)->kind;
	return kind == TYPE_INTEGER || kind == TYPE_BOOL || kind == TYPE_ENUM || kind == TYPE_FLOAT;
}

/* Readers take these from an event's header. */
static enum row_writer writer_named(const char *name)
{
	if (!strcmp(name, "tid") || !strcmp(name, "vtid"))
		return ROW_OF_THREAD;
	return !strcmp(name, "pid") || !strcmp(name, "vpid") ? ROW_OF_PROCESS : ROW_OF_ANYBODY;
}

/* A reader makes a marker's message from all its fields. */
static bool is_message(const struct event_description *event, const struct root *root)
{
	return event->format && !strcmp(root->name, CTF_MESSAGE_FIELD);
}

static void take_key(const struct event_description *event, size_t field, struct row_choice *choice)
{
	struct event_description alone = { .fields = &event->fields[field], .field_count = 1 };
	/* An address can be named only within its process. */
	if (event_description_has_address(&alone))
		choice->shape.writer = MAX(choice->shape.writer, ROW_OF_PROCESS);
	if (is_word(event->fields[field].type))
		choice->numbers[choice->shape.word_count++] = field;
	else
		choice->bytes[choice->byte_field_count++] = field;
}

static bool choose_keys(const struct aggregation *aggregation, const struct event_description *event,
			struct arena *arena, struct row_choice *choice)
{
	scoped_free bool *is_key = xalloc(event->field_count + 1, sizeof(*is_key));
	struct event_description contexts = { .context = event->context,
					      .context_count = event->context_count };
	if (event_description_has_address(&contexts))
		choice->shape.writer = ROW_OF_PROCESS;
	for (size_t i = 0; i < aggregation->key_count; i++) {
		struct root root;
		size_t field;
		if (!find_root(aggregation->keys[i], arena, &root) || is_message(event, &root) ||
		    !find_field(event, &root, &field))
			return false;
		if (field != NO_FIELD)
			is_key[field] = true;
		choice->shape.writer = MAX(choice->shape.writer, writer_named(root.name));
	}
	for (size_t field = 0; field < event->field_count; field++) {
		if (is_key[field])
			take_key(event, field, choice);
	}
	return true;
}

static bool is_context(const struct event_description *event, const struct root *root)
{
	const struct context *context;
	for (size_t i = 0; i < event->context_count; i++) {
		if (!strcmp(event->context[i].name, root->name))
			return true;
	}
	return !strcmp(root->name, "cpu") || !error_drop(context_find(root->name, &context));
}

static bool choose_measures(const struct aggregation *aggregation, const struct event_description *event,
			    struct arena *arena, struct row_choice *choice)
{
	struct row_shape *shape = &choice->shape;
	for (size_t i = 0; i < aggregation->measure_count; i++) {
		struct root root;
		size_t field;
		if (!find_root(aggregation->measures[i].name, arena, &root) || is_context(event, &root) ||
		    !find_field(event, &root, &field))
			return false;
		if (field == NO_FIELD)
			continue;
		const struct type *type = without_status(event->fields[field].type);
		if (!root.is_whole || type->kind != TYPE_INTEGER)
			return false;
		shape->histograms |= aggregation->measures[i].has_histogram << shape->measure_count;
		shape->signs |= (uint32_t)type->is_signed << shape->measure_count;
		choice->measure_names[shape->measure_count] = i;
		choice->numbers[shape->word_count + shape->measure_count++] = field;
	}
	return true;
}

static bool ends_span(const struct aggregation *aggregation, const char *name)
{
	for (size_t i = 0; i < aggregation->span_end_count; i++) {
		scoped_free char *function = function_name_of(aggregation->span_ends[i]);
		if (!strcmp(aggregation->span_ends[i], name) || texts_are_equal(function, name))
			return true;
	}
	return false;
}

bool row_choose(const struct aggregation *aggregation, const struct event_description *event, bool is_call,
		struct row_choice *choice)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	*choice = (struct row_choice){ 0 };
	/* A reader pairs other events that are named like an entry and an exit, and needs their times. */
	scoped_free char *function = is_call ? NULL : function_name_of(event->name);
	return !function && !ends_span(aggregation, event->name) &&
	       choose_keys(aggregation, event, &arena, choice) &&
	       choose_measures(aggregation, event, &arena, choice);
}

struct event_description *row_describe(const struct event_description *event, const struct row_choice *choice,
				       struct arena *arena)
{
	struct row_shape shape = choice->shape;
	scoped_vec VEC(struct field) fields = { 0 };
	for (size_t i = 0; i < choice->byte_field_count; i++)
		vec_push(&fields, event->fields[choice->bytes[i]]);
	vec_push(&fields, (struct field){ count_fields[shape.writer], type_integer(8, false) });
	for (size_t i = 0; i < shape.word_count; i++) {
		const struct field *key = &event->fields[choice->numbers[i]];
		vec_push(&fields,
			 (struct field){ key->name, type_optional(arena, without_status(key->type)) });
	}
	for (unsigned i = 0; i < shape.measure_count; i++) {
		const struct type *numbers = type_array(arena, type_integer(8, shape.signs >> i & 1),
							row_has_histogram(shape, i) ? 3 : 1);
		vec_push(&fields, (struct field){ arena_format(arena, ROW_MEASURE_FIELD "%zu",
							       choice->measure_names[i]),
						  type_optional(arena, numbers) });
	}
	struct event_description *rows = arena_copy(arena, event, 1, sizeof(*event));
	rows->fields = arena_copy_vec(arena, &fields);
	rows->field_count = fields.count;
	rows->format = NULL;
	return rows;
}

static bool add_to_layout(const struct type *type, struct row_layout *layout)
{
	struct row_shape *shape = &layout->shape;
	if (type->kind != TYPE_OPTIONAL)
		return false;
	if (is_word(type) && !shape->measure_count && shape->word_count < ROW_VALUE_LIMIT) {
		layout->word_sizes[shape->word_count++] = (uint8_t)type->element->size;
		return true;
	}
	if (type->element->kind != TYPE_ARRAY || shape->measure_count == ROW_VALUE_LIMIT)
		return false;
	shape->histograms |= (type->element->count > 1) << shape->measure_count;
	shape->signs |= (uint32_t)type->element->element->is_signed << shape->measure_count++;
	return true;
}

bool row_layout_of(const struct event_description *rows, struct row_layout *layout)
{
	*layout = (struct row_layout){ 0 };
	for (size_t at = rows->field_count; at--;) {
		for (size_t writer = 0; writer < COUNT_OF(count_fields); writer++) {
			if (strcmp(rows->fields[at].name, count_fields[writer]) != 0)
				continue;
			layout->shape.writer = (uint8_t)writer;
			while (++at < rows->field_count) {
				if (!add_to_layout(rows->fields[at].type, layout))
					return false;
			}
			return true;
		}
	}
	return false;
}

struct event_description row_describe_other(const struct event_description *rows,
					    const struct row_layout *layout, struct arena *arena)
{
	size_t count = 1U + layout->shape.measure_count;
	struct field *fields =
		arena_copy(arena, rows->fields + rows->field_count - count, count, sizeof(*fields));
	struct event_description other = *rows;
	fields[0] = (struct field){ ROW_OTHER_FIELD, type_integer(8, false) };
	other.fields = fields;
	other.field_count = count;
	other.context_count = 0;
	return other;
}
