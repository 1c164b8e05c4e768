/* sonde probe --events */
#include <sonde/tracepoint-abi.h>

#include "base/file.h"
#include "cli/probe_query.h"
#include "cli/sessions/loglevel.h"
#include "resolve/elf/declared.h"
#include "resolve/elf/lttng_providers.h"
#include "resolve/elf/usdt.h"
#include "tracepoint/format.h"

static json_object *add_event(json_object *answers, const struct object *object, const char *name,
			      const char *kind, unsigned log_level)
{
	json_object *answer = add_object(answers);
	answer_put_text(answer, "name", name);
	answer_put_text(answer, "kind", kind);
	answer_put_text(answer, "object", object_path(object));
	put_number(answer, "loglevel", log_level);
	return answer;
}

/* In the words of `list -u --fields`. */
static const char *type_word(const struct declared_field *field)
{
	if (field->shape == SONDE_SHAPE_STRING || (field->flags & SONDE_FIELD_TEXT))
		return "string";
	if (field->shape != SONDE_SHAPE_SCALAR)
		return field->shape == SONDE_SHAPE_ARRAY ? "array" : "sequence";
	return field->flags & SONDE_FIELD_FLOAT ? "float" : field->is_enum ? "enum" : "integer";
}

static void add_field(json_object *fields, const struct declared_field *field)
{
	json_object *row = add_object(fields);
	answer_put_text(row, "name", field->name);
	answer_put_text(row, "type", type_word(field));
	put_flag(row, "is_recorded", !(field->flags & SONDE_FIELD_FILTER_ONLY));
}

static void add_marker_fields(json_object *fields, const char *format, struct arena *arena)
{
	size_t count = format_parse(format, NULL);
	struct argument *arguments = arena_alloc(arena, count, sizeof(*arguments));
	format_parse(format, arguments);
	for (size_t i = 0; i < count; i++) {
		bool is_string =
			arguments[i].type == ARGUMENT_STRING || arguments[i].type == ARGUMENT_WIDE_STRING;
		add_field(fields,
			  &(struct declared_field){ arena_format(arena, "arg%zu", i + 1),
						    is_string ? SONDE_SHAPE_STRING : SONDE_SHAPE_SCALAR,
						    .flags = arguments[i].flags });
	}
}

static void list_declared(struct object *object, const struct probe *probe, json_object *answers)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	scoped_vec declared_list events = { 0 };
	size_t unsound = declared_events_read(object, &arena, &events);
	if (unsound)
		say("%zu events of %s cannot be read: the file is damaged, or was built for a later Sonde",
		    unsound, object_path(object));
	vec_for_each(refusal, &object_lttng_providers(object)->refusals)
		say("%s", refusal->message);
	vec_for_each(event, &events) {
		if (!probe_takes_event(probe, event->name, event->log_level))
			continue;
		json_object *answer = add_event(answers, object, event->name,
						event->format ? "marker" : "tracepoint", event->log_level);
		json_object *fields = put_array(answer, "fields");
		for (size_t i = 0; i < event->field_count; i++)
			add_field(fields, &event->fields[i]);
		if (event->format) {
			answer_put_text(answer, "format", event->format);
			add_marker_fields(fields, event->format, &arena);
		}
	}
}

static void list_notes(struct object *object, const struct probe *probe, json_object *answers)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	scoped_vec usdt_list notes = { 0 };
	json_object *answer = NULL;
	json_object *sites = NULL;
	usdt_read_notes(object, &arena, &notes);
	vec_for_each(note, &notes) {
		if (!probe_takes_event(probe, note->name, USUAL_LOG_LEVEL))
			continue;
		if (!answer || strcmp(note->name, note[-1].name) != 0) {
			answer = add_event(answers, object, note->name, "usdt", USUAL_LOG_LEVEL);
			json_object *fields = put_array(answer, "fields");
			for (size_t i = 0; i < note->argument_count; i++)
				answer_put_text(add_object(fields), "name",
						arena_format(&arena, "arg%zu", i + 1));
			sites = put_array(answer, "sites");
		}
		json_object *site = add_object(sites);
		answer_put_address(site, "address", note->address);
		put_flag(site, "has_semaphore", note->semaphore);
	}
}

static struct error *answer_events(const struct query *query, json_object *answers)
{
	const char *glob = query->argument ?: "*";
	scoped(probe_destroy_at) struct probe *probe = NULL;
	TRY(probe_for_events(glob, &(struct event_choice){ 0 }, &probe));
	for (size_t i = 0; i < query->scope.object_count; i++) {
		list_declared(query->scope.objects[i], probe, answers);
		list_notes(query->scope.objects[i], probe, answers);
	}
	if (json_object_array_length(answers))
		return NULL;
	return error_new(ERROR_NOT_FOUND,
			 "no event there matches '%s'; --funcs and --lines show what needs none", glob);
}

static void print_event(const struct query *query, json_object *answer)
{
	scoped(buffer_deinit) struct buffer line = { 0 };
	const char *kind = answer_text(answer, "kind");
	buffer_format(&line, "%s(", answer_text(answer, "name"));
	for (size_t i = 0; i < answer_count(answer, "fields"); i++) {
		json_object *field = answer_item(answer, "fields", i);
		const char *type = answer_text(field, "type");
		buffer_format(&line, "%s%s", i ? ", " : "", answer_text(field, "name"));
		if (type)
			buffer_format(&line, ": %s%s", type,
				      answer_flag(field, "is_recorded") ? "" : " [no write]");
	}
	buffer_format(&line, ")  %s", kind);
	if (strcmp(kind, "usdt") != 0)
		buffer_format(&line, " TRACE_%s", loglevel_name(answer_number(answer, "loglevel")));
	if (answer_text(answer, "format"))
		buffer_format(&line, " \"%s\"", answer_text(answer, "format"));
	if (query->scope.object_count > 1)
		buffer_format(&line, " in %s", path_base_name(answer_text(answer, "object")));
	print_line("%s", buffer_text(&line));
}

const struct query_kind query_events = { answer_events, print_event };
