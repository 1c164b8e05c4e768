/* Lists the tracepoints of the programs that are running, or the kernel's. */
#include "daemon/tracepoints.h"

#include "daemon/call.h"

static const char *type_word(const struct type *type)
{
	static const char *const words[] = {
		[TYPE_INTEGER] = "integer", [TYPE_ENUM] = "enum",   [TYPE_FLOAT] = "float",
		[TYPE_STRING] = "string",   [TYPE_ARRAY] = "array", [TYPE_SEQUENCE] = "sequence"
	};
	return words[type->element && type->element->is_text ? TYPE_STRING : type->kind];
}

static void describe_event(const struct offered_event *event, struct json_object *object)
{
	put_text(object, "name", event->name);
	put_number(object, "loglevel", event->log_level);
	struct json_object *fields = put_array(object, "fields");
	for (size_t i = 0; i < event->field_count; i++) {
		struct json_object *row = add_object(fields);
		put_text(row, "name", event->fields[i].name);
		put_text(row, "type", type_word(event->fields[i].type));
		put_flag(row, "is_recorded", event->fields[i].is_recorded);
	}
}

static void describe_program(void *array, const struct offering *program)
{
	struct json_object *object = add_object(array);
	put_number(object, "pid", program->pid);
	put_text(object, "name", program->name);
	struct json_object *events = put_array(object, "tracepoints");
	for (size_t i = 0; i < program->event_count; i++)
		describe_event(&program->events[i], add_object(events));
}

struct error *tracepoints_of_kernel(bool system_calls, bool has_fields, struct json_object *result)
{
	return engine_list_kernel_events(system_calls, has_fields, describe_program,
					 put_array(result, "programs"));
}

struct error *handle_list_tracepoints(struct call *call)
{
	if (call->domain == CTF_DOMAIN_KERNEL)
		return tracepoints_of_kernel(call_flag(call, "syscalls"), true, call->result);
	if (call_flag(call, "syscalls"))
		return refuse(INVALID, "system calls are in the kernel's domain");
	size_t left_out = programs_list(engine_programs(call->daemon->engine), describe_program,
					put_array(call->result, "programs"));
	if (left_out)
		call_warn(call,
			  "programs of other users that have too many events to list: %zu; 'sonde probe -p "
			  "PID --events' shows one's",
			  left_out);
	return NULL;
}
