#include "analyze/field_path.h"

#include <string.h>

#include "analyze/backtraces.h"
#include "analyze/values.h"
#include "base/text.h"
#include "ctf/message.h"

static const struct ctf_field id_field = { .kind = CTF_INTEGER, .bits = 64, .is_signed = true };
/* The same, for a vpid or vtid that was not recorded. It is missing where it may differ from the header's. */
static const struct ctf_field own_id_field = { .kind = CTF_INTEGER, .bits = 64, .is_signed = true };

static struct field_path *make(const struct field_path *outer, const struct ctf_field *declared,
			       uint64_t index, struct arena *arena)
{
	struct field_path path = { outer, declared, declared, .index = index };
	while (path.field->kind == CTF_OPTIONAL)
		path.field = path.field->element;
	return arena_copy(arena, &path, 1, sizeof(path));
}

static struct field_path *find_member(const struct field_path *outer, const char *name,
				      struct nearest *nearest, struct arena *arena)
{
	const struct ctf_field *owner = outer->field;
	/* `.1` is parsed as "__1", whereas the members of a std::variant are named by their numbers alone. */
	if (field_is_tagged(owner) && starts_with(name, "__"))
		name += strlen("__");
	for (size_t i = 0; (owner->kind == CTF_STRUCT || owner->kind == CTF_VARIANT) && i < owner->count;
	     i++) {
		const struct ctf_field *member =
			owner->kind == CTF_STRUCT ? &owner->members[i] : owner->choices[i].field;
		if (!strcmp(member->name, name))
			return make(outer, member, owner->kind == CTF_STRUCT ? i : 0, arena);
		if (nearest)
			nearest_offer(nearest, member->name);
	}
	/* Some(1) is stored as its one field, which a probe names `.Some.0`. */
	if (outer->outer && field_is_tagged(outer->outer->field) && !strcmp(name, "__0"))
		return arena_copy(arena, outer, 1, sizeof(*outer));
	return NULL;
}

static const struct field_path *find_in_scope(const struct ctf_event_class *class, enum ctf_scope scope,
					      const char *name, struct nearest *nearest, struct arena *arena)
{
	if (!class)
		return NULL;
	const struct field_path *outer = make(NULL, class->layout->scopes[scope], scope, arena);
	const struct field_path *found = find_member(outer, name, nearest, arena);
	if (!found && scope == CTF_EVENT_FIELDS && class->format && !strcmp(name, ctf_message_field.name))
		return make(outer, &ctf_message_field, outer->field->count, arena);
	return found;
}

static const struct field_path *find_context(const struct ctf_event_class *class, const char *name,
					     struct nearest *nearest, struct arena *arena)
{
	static const struct {
		const char *name;
		enum ctf_role role;
	} ids[] = { { "pid", CTF_ROLE_PID },  { "vpid", CTF_ROLE_PID }, { "tid", CTF_ROLE_TID },
		    { "vtid", CTF_ROLE_TID }, { "cpu", CTF_ROLE_CPU },	{ "cpu_id", CTF_ROLE_CPU } };
	const struct field_path *found =
		find_in_scope(class, CTF_EVENT_CONTEXT, name, nearest, arena)
			?: find_in_scope(class, CTF_STREAM_CONTEXT, name, nearest, arena);
	for (size_t i = 0; !found && i < COUNT_OF(ids); i++) {
		if (!strcmp(ids[i].name, name))
			found = make(NULL, *name == 'v' ? &own_id_field : &id_field, ids[i].role, arena);
	}
	return found;
}

const struct field_path *field_path_find(const struct expression *path, const struct ctf_event_class *class,
					 struct nearest *nearest, struct arena *arena)
{
	if (path->kind == EXPRESSION_CONTEXT)
		return find_context(class, path->text, nearest, arena);
	if (path->kind != EXPRESSION_MEMBER && path->kind != EXPRESSION_INDEX) {
		const char *name = expression_field_name(path, arena);
		return name ? find_in_scope(class, CTF_EVENT_FIELDS, name, nearest, arena) : NULL;
	}
	const struct field_path *outer = field_path_find(path->left, class, NULL, arena);
	return outer && !path->right ? field_path_enter(outer, path, nearest, arena) : NULL;
}

struct field_path *field_path_enter(const struct field_path *outer, const struct expression *accessor,
				    struct nearest *nearest, struct arena *arena)
{
	if (accessor->kind == EXPRESSION_MEMBER)
		return find_member(outer, accessor->text, nearest, arena);
	const struct ctf_field *array = outer->field;
	bool is_within = array->reference ? accessor->number >= 0 : (uint64_t)accessor->number < array->count;
	return array->kind == CTF_ARRAY && is_within
		       ? make(outer, array->element, (uint64_t)accessor->number, arena)
		       : NULL;
}

static const struct ctf_value *read_start(const struct field_path *path, const struct ctf_event *event,
					  struct ctf_value *spare)
{
	if (path->field == &own_id_field && event->trace->metadata.loads.has_outer_ids)
		return NULL;
	if (path->field != &id_field && path->field != &own_id_field)
		return path->index == CTF_EVENT_FIELDS	  ? event->fields
		       : path->index == CTF_EVENT_CONTEXT ? event->context
							  : event->stream_context;
	int64_t id = path->index == CTF_ROLE_PID   ? event->pid
		     : path->index == CTF_ROLE_TID ? event->tid
						   : event->cpu;
	*spare = (struct ctf_value){ &id_field, .number = (uint64_t)id, .span = 1 };
	return id == CTF_UNKNOWN ? NULL : spare;
}

const struct ctf_value *field_path_read(const struct field_path *path, const struct ctf_event *event,
					struct ctf_value *spare)
{
	if (!path->outer)
		return read_start(path, event, spare);
	const struct ctf_value *outer = path->outer->outer ? field_path_read(path->outer, event, spare)
							   : read_start(path->outer, event, spare);
	if (!outer)
		return NULL;
	const struct ctf_value *value = outer + 1;
	const struct ctf_value *end = outer + outer->span;
	for (uint64_t i = path->index; i && value < end; i--)
		value += value->span;
	/* A variant may hold another of its options. */
	if (value >= end || value->field != path->declared)
		return NULL;
	for (; value->field != path->field; value++) {
		if (value->span == 1)
			return NULL;
	}
	return value;
}

void event_classes_list(const struct ctf_reader *reader, event_class_list *classes)
{
	struct ctf_trace *trace;
	vec_push(classes, NULL);
	for (size_t i = 0; (trace = ctf_reader_trace(reader, i)); i++) {
		vec_for_each(class, &trace->metadata.events) {
			/* The reader reports a damaged class when it meets an event of it. */
			if (!error_drop(ctf_lay_out_event(&trace->metadata, *class)))
				vec_push(classes, *class);
		}
	}
}

struct error *field_path_check(const struct expression *path, const struct ctf_reader *reader,
			       bool needs_scalar)
{
	scoped_free char *spelling = xstrndup(path->spelling, (size_t)path->spelling_length);
	scoped(nearest_deinit) struct nearest nearest = { .wanted = path->text ?: spelling };
	scoped(arena_deinit) struct arena arena = { 0 };
	scoped_vec event_class_list classes = { 0 };
	bool is_found = false;
	event_classes_list(reader, &classes);
	vec_for_each(class, &classes) {
		const struct field_path *found = field_path_find(path, *class, &nearest, &arena);
		if (found &&
		    (!needs_scalar || found->field->kind < CTF_ARRAY || found->field->kind == CTF_TEXT ||
		     field_is_stack(found->field) || field_is_tagged(found->field)))
			return NULL;
		is_found |= !!found;
	}
	if (is_found)
		return error_new(ERROR_USAGE, "'%s' is an array or a struct; name one of its parts",
				 spelling);
	if (path->left)
		TRY(field_path_check(path->left, reader, false));
	return nearest_hint(&nearest, error_new(ERROR_NOT_FOUND, "no event has the field '%s'", spelling));
}
