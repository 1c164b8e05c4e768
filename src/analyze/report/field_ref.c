#include "analyze/report/field_ref.h"

#include <string.h>

#include "analyze/field_path.h"

/* Stands in the map of paths for a class that lacks the field. */
static const struct field_path absent;

static enum field_ref_source source_of(const char *name)
{
	static const char *const names[] = {
		[FIELD_REF_PID] = "pid",
		[FIELD_REF_TID] = "tid",
		[FIELD_REF_CPU] = "cpu",
		[FIELD_REF_HOST] = "host",
	};
	for (enum field_ref_source source = FIELD_REF_PID; source <= FIELD_REF_HOST; source++) {
		if (!strcmp(name, names[source]))
			return source;
	}
	return FIELD_REF_FIELD;
}

struct error *field_ref_parse(struct field_ref *ref, const char *option, const char *name,
			      struct arena *arena)
{
	*ref = (struct field_ref){ option, arena_strdup(arena, name), source_of(name), .arena = arena };
	if (error_drop(filter_parse(ref->name, arena, &ref->field)) || !expression_is_value(ref->field))
		return error_new(ERROR_USAGE, "%s: '%s' is not a field, a context, pid, tid, cpu or host",
				 option, name);
	if (ref->field->kind == EXPRESSION_NAME)
		error_drop(filter_parse(arena_format(arena, "$ctx.%s", name), arena, &ref->context));
	return NULL;
}

void field_ref_deinit(struct field_ref *ref)
{
	map_deinit(&ref->paths);
}

static const struct field_path *find_path(const struct field_ref *ref, const struct ctf_event_class *class,
					  struct arena *arena)
{
	const struct field_path *path = field_path_find(ref->field, class, NULL, arena);
	return path || !ref->context ? path : field_path_find(ref->context, class, NULL, arena);
}

static bool is_number(const struct ctf_field *field)
{
	return ctf_kind_is_integer(field->kind) || field->kind == CTF_FLOAT;
}

bool field_ref_is_ever(const struct field_ref *ref, const struct ctf_reader *reader,
		       bool (*has_kind)(const struct ctf_field *field))
{
	scoped(arena_deinit) struct arena arena = { 0 };
	scoped_vec event_class_list classes = { 0 };
	event_classes_list(reader, &classes);
	vec_for_each(class, &classes) {
		const struct field_path *path = find_path(ref, *class, &arena);
		if (path && has_kind(path->field))
			return true;
	}
	return false;
}

struct error *field_ref_check(const struct field_ref *ref, const struct ctf_reader *reader, bool needs_number)
{
	if (ref->source == FIELD_REF_FIELD &&
	    (!ref->context || error_drop(field_path_check(ref->context, reader, true))))
		TRY(error_prefix(field_path_check(ref->field, reader, true), "%s", ref->option));
	if (needs_number && (ref->source == FIELD_REF_HOST ||
			     (ref->source == FIELD_REF_FIELD && !field_ref_is_ever(ref, reader, is_number))))
		return error_new(ERROR_USAGE, "%s: '%s' is not a number; --by groups by it", ref->option,
				 ref->name);
	return NULL;
}

bool field_ref_is_in(struct field_ref *ref, const struct ctf_event_class *class)
{
	return ref->source != FIELD_REF_FIELD || find_path(ref, class, ref->arena);
}

/* The class alone does not tell the fields, since a call's exit is also tried with those of its entry. */
static const struct field_path *path_in(struct field_ref *ref, const struct ctf_event *event)
{
	uint64_t id = (uint64_t)event->class->serial << 48 ^ (uintptr_t)event->fields->field;
	if (id == ref->last_id)
		return ref->last_path;
	const struct field_path *path = (const struct field_path *)map_get(&ref->paths, id);
	if (!path) {
		struct ctf_layout layout = *event->class->layout;
		struct ctf_event_class class = { .format = event->class->format, .layout = &layout };
		layout.scopes[CTF_EVENT_FIELDS] = event->fields->field;
		path = find_path(ref, &class, ref->arena) ?: &absent;
		map_put(&ref->paths, id, (uintptr_t)path);
	}
	ref->last_id = id;
	return ref->last_path = path == &absent ? NULL : path;
}

static const struct ctf_value *read_origin(enum field_ref_source source, const struct ctf_event *event,
					   struct ctf_value *spare)
{
	static const struct ctf_field integer = { .kind = CTF_INTEGER, .bits = 64, .is_signed = true };
	static const struct ctf_field string = { .kind = CTF_STRING };
	const char *host = event->trace->metadata.hostname;
	if (source == FIELD_REF_HOST) {
		*spare = (struct ctf_value){ &string, .text = host, .size = host ? strlen(host) : 0,
					     .span = 1 };
		return host ? spare : NULL;
	}
	int64_t id = source == FIELD_REF_PID ? event->pid : source == FIELD_REF_TID ? event->tid : event->cpu;
	*spare = (struct ctf_value){ &integer, .number = id, .span = 1 };
	return id == CTF_UNKNOWN ? NULL : spare;
}

const struct ctf_value *field_ref_read(struct field_ref *ref, const struct ctf_event *event,
				       struct ctf_value *spare, bool *is_declared)
{
	if (ref->source != FIELD_REF_FIELD) {
		*is_declared = true;
		return read_origin(ref->source, event, spare);
	}
	const struct field_path *path = path_in(ref, event);
	const struct ctf_value *value = path ? field_path_read(path, event, spare) : NULL;
	*is_declared = path;
	return value && field_path_is_cut(path, value) ? value - 1 : value;
}
