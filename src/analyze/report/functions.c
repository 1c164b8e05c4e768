#include "analyze/report/functions.h"

#include <string.h>

void functions_deinit(struct functions *functions)
{
	vec_for_each(function, &functions->all)
		timing_deinit(&(*function)->timing);
	vec_deinit(&functions->all);
	map_deinit(&functions->by_name);
	map_deinit(&functions->declared);
	vec_deinit(&functions->classes_examined);
	arena_deinit(&functions->arena);
}

/* Returns a class of that name, or NULL. */
static struct ctf_event_class *class_named(struct functions *functions, const struct ctf_trace *trace,
					   const char *name)
{
	while (functions->classes_examined.count <= trace->number)
		vec_push(&functions->classes_examined, 0);
	for (size_t *done = &functions->classes_examined.items[trace->number];
	     *done < trace->metadata.events.count; ++*done) {
		struct ctf_event_class *class = trace->metadata.events.items[*done];
		map_put(&functions->declared, hash_text(trace->number, class->name), (uintptr_t) class);
	}
	return (struct ctf_event_class *)map_get(&functions->declared, hash_text(trace->number, name));
}

static int number_of_field(const struct ctf_event *event, const char *name)
{
	int number = 0;
	ctf_for_each_part(value, event->fields) {
		const struct ctf_field *field = value->field;
		if (field->kind == CTF_OPTIONAL)
			field = field->element;
		if (field && ctf_kind_is_integer(field->kind) && !strcmp(value->field->name, name))
			return number;
		number++;
	}
	return -1;
}

static struct report_function *function_for(struct functions *functions, const struct call_naming *naming,
					    const char *stem)
{
	scoped_free char *name = xformat("%s%s", naming->prefix, stem);
	uint64_t key = hash_text(0, name);
	struct report_function *function = (struct report_function *)map_get(&functions->by_name, key);
	if (function)
		return function;
	function = arena_new(&functions->arena, struct report_function);
	function->name = arena_strdup(&functions->arena, name);
	function->number = functions->all.count;
	function->is_system_call = *naming->prefix;
	map_put(&functions->by_name, key, (uintptr_t)function);
	vec_push(&functions->all, function);
	return function;
}

struct call_role functions_role(struct functions *functions, const struct ctf_event *event)
{
	const char *name = event->class->name;
	for (const struct call_naming *naming = call_namings; naming->prefix; naming++) {
		scoped_free char *entered = name_stem(name, naming->entry_prefix, naming->entry_suffix);
		scoped_free char *left = name_stem(name, naming->exit_prefix, naming->exit_suffix);
		const char *stem = entered ? entered : left;
		if (!stem)
			continue;
		scoped_free char *twin =
			entered ? xformat("%s%s%s", naming->exit_prefix, entered, naming->exit_suffix)
				: xformat("%s%s%s", naming->entry_prefix, left, naming->entry_suffix);
		struct ctf_event_class *twin_class = class_named(functions, event->trace, twin);
		int duration = entered ? -1 : number_of_field(event, "duration_ns");
		if (twin_class || duration >= 0)
			return (struct call_role){
				.function = function_for(functions, naming, stem),
				.is_entry = entered,
				.has_entries = twin_class,
				.twin = twin_class,
				.duration = duration,
				.end = duration >= 0 ? number_of_field(event, "end") : -1,
			};
	}
	return (struct call_role){ 0 };
}
