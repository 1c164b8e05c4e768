#include "analyze/report/functions.h"

#include <string.h>

/* The names of a function's two events. */
static const struct naming {
	const char *entry_prefix;
	const char *entry_suffix;
	const char *exit_prefix;
	const char *exit_suffix;
	const char *prefix; /* of the function's name in a report */
} namings[] = {
	{ "syscall_entry_", "", "syscall_exit_", "", "syscall_" },
	{ "compat_syscall_entry_", "", "compat_syscall_exit_", "", "compat_syscall_" },
	{ "", "_entry", "", "_exit", "" },
	{ "", "_entry", "", "_return", "" }, /* LTTng's --function */
};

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

/* Returns the part of the name between the prefix and the suffix, or NULL if it lacks either. */
static char *stem_of(const char *name, const char *prefix, const char *suffix)
{
	size_t size = strlen(name);
	size_t around = strlen(prefix) + strlen(suffix);
	if (size <= around || strncmp(name, prefix, strlen(prefix)) != 0 ||
	    strcmp(name + size - strlen(suffix), suffix) != 0)
		return NULL;
	/* USDT spells a dash as two underscores, and python:function__entry is of no one function. */
	if (*suffix && strchr(name, ':') && name[size - strlen(suffix) - 1] == '_')
		return NULL;
	return xstrndup(name + strlen(prefix), size - around);
}

char *function_name_of(const char *event)
{
	for (const struct naming *naming = namings; naming < namings + COUNT_OF(namings); naming++) {
		scoped_free char *stem = stem_of(event, naming->entry_prefix, naming->entry_suffix)
						 ?: stem_of(event, naming->exit_prefix, naming->exit_suffix);
		if (stem)
			return xformat("%s%s", naming->prefix, stem);
	}
	return NULL;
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

static struct report_function *function_for(struct functions *functions, const struct naming *naming,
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
	for (const struct naming *naming = namings; naming < namings + COUNT_OF(namings); naming++) {
		scoped_free char *entered = stem_of(name, naming->entry_prefix, naming->entry_suffix);
		scoped_free char *left = stem_of(name, naming->exit_prefix, naming->exit_suffix);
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
