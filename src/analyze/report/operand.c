#include "analyze/report/operand.h"

#include <string.h>

#include "analyze/field_path.h"

/* Stands in the map of paths for a class that lacks the operand. */
static const struct field_path absent;

static enum operand_source source_of(const char *name)
{
	static const char *const names[] = {
		[OPERAND_PID] = "pid",
		[OPERAND_TID] = "tid",
		[OPERAND_CPU] = "cpu",
		[OPERAND_HOST] = "host",
	};
	for (enum operand_source source = OPERAND_PID; source <= OPERAND_HOST; source++) {
		if (!strcmp(name, names[source]))
			return source;
	}
	return OPERAND_FIELD;
}

struct error *operand_parse(struct operand *operand, const char *option, const char *name,
			    struct arena *arena)
{
	*operand = (struct operand){ option, arena_strdup(arena, name), source_of(name), .arena = arena };
	if (error_drop(filter_parse(operand->name, arena, &operand->field)) ||
	    !expression_is_value(operand->field))
		return error_new(ERROR_USAGE, "%s: '%s' is not a field, a context, pid, tid, cpu or host",
				 option, name);
	if (operand->field->kind == EXPRESSION_NAME)
		error_drop(filter_parse(arena_format(arena, "$ctx.%s", name), arena, &operand->context));
	return NULL;
}

void operand_deinit(struct operand *operand)
{
	map_deinit(&operand->paths);
}

static const struct field_path *find_path(const struct operand *operand, const struct ctf_event_class *class,
					  struct arena *arena)
{
	const struct field_path *path = field_path_find(operand->field, class, NULL, arena);
	return path || !operand->context ? path : field_path_find(operand->context, class, NULL, arena);
}

static bool is_ever_a_number(const struct operand *operand, const struct ctf_reader *reader)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	scoped_vec event_class_list classes = { 0 };
	event_classes_list(reader, &classes);
	vec_for_each(class, &classes) {
		const struct field_path *path = find_path(operand, *class, &arena);
		if (path && (ctf_kind_is_integer(path->field->kind) || path->field->kind == CTF_FLOAT))
			return true;
	}
	return operand->source != OPERAND_FIELD && operand->source != OPERAND_HOST;
}

struct error *operand_check(const struct operand *operand, const struct ctf_reader *reader, bool needs_number)
{
	if (operand->source == OPERAND_FIELD &&
	    (!operand->context || error_drop(field_path_check(operand->context, reader, true))))
		TRY(error_prefix(field_path_check(operand->field, reader, true), "%s", operand->option));
	if (needs_number && !is_ever_a_number(operand, reader))
		return error_new(ERROR_USAGE, "%s: '%s' is not a number; --by groups by it", operand->option,
				 operand->name);
	return NULL;
}

bool operand_is_in(struct operand *operand, const struct ctf_event_class *class)
{
	return operand->source != OPERAND_FIELD || find_path(operand, class, operand->arena);
}

/* The class alone does not tell the fields, since a call's exit is also tried with those of its entry. */
static const struct field_path *path_in(struct operand *operand, const struct ctf_event *event)
{
	uint64_t id = (uint64_t)event->class->serial << 48 ^ (uintptr_t)event->fields->field;
	if (id == operand->last_id)
		return operand->last_path;
	const struct field_path *path = (const struct field_path *)map_get(&operand->paths, id);
	if (!path) {
		struct ctf_layout layout = *event->class->layout;
		struct ctf_event_class class = { .format = event->class->format, .layout = &layout };
		layout.scopes[CTF_EVENT_FIELDS] = event->fields->field;
		path = find_path(operand, &class, operand->arena) ?: &absent;
		map_put(&operand->paths, id, (uintptr_t)path);
	}
	operand->last_id = id;
	return operand->last_path = path == &absent ? NULL : path;
}

static const struct ctf_value *read_origin(enum operand_source source, const struct ctf_event *event,
					   struct ctf_value *spare)
{
	static const struct ctf_field integer = { .kind = CTF_INTEGER, .bits = 64, .is_signed = true };
	static const struct ctf_field string = { .kind = CTF_STRING };
	const char *host = event->trace->metadata.hostname;
	if (source == OPERAND_HOST) {
		*spare = (struct ctf_value){ &string, .text = host, .size = host ? strlen(host) : 0,
					     .span = 1 };
		return host ? spare : NULL;
	}
	int64_t id = source == OPERAND_PID ? event->pid : source == OPERAND_TID ? event->tid : event->cpu;
	*spare = (struct ctf_value){ &integer, .number = id, .span = 1 };
	return id == CTF_UNKNOWN ? NULL : spare;
}

const struct ctf_value *operand_read(struct operand *operand, const struct ctf_event *event,
				     struct ctf_value *spare, bool *is_declared)
{
	if (operand->source != OPERAND_FIELD) {
		*is_declared = true;
		return read_origin(operand->source, event, spare);
	}
	const struct field_path *path = path_in(operand, event);
	const struct ctf_value *value = path ? field_path_read(path, event, spare) : NULL;
	*is_declared = path;
	return value && field_path_is_cut(path, value) ? value - 1 : value;
}
