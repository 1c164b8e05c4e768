/* sonde probe --definition, and --explain for the kernel: the lines that a probe becomes in tracefs. */
#include <ctype.h>

#include "base/map.h"
#include "cli/probe_query.h"
#include "kernel/definition.h"

/* The kernel allows 63 bytes in an event's name. This leaves room for a number after it. */
#define EVENT_NAME_LIMIT 56

static const struct {
	char letter;
	const char *name;
} kinds[] = {
	[KERNEL_PROBE] = { 'p', "kprobe" },
	[KERNEL_RETURN_PROBE] = { 'r', "kretprobe" },
	[KERNEL_EVENT_PROBE] = { 'e', "event probe" },
	[KERNEL_TRACEPOINT_PROBE] = { 't', "tracepoint probe" },
	[KERNEL_UPROBE] = { 'p', "uprobe" },
	[KERNEL_RETURN_UPROBE] = { 'r', "uretprobe" },
};

/* Makes a name for the line's event that tracefs accepts, and that no earlier line has. */
static const char *name_line(const struct kernel_definition *line, struct map *used, struct arena *arena)
{
	const char *event = (line->event ?: line->plan->events[EVENT_AT_RETURN])->name;
	char *stem = arena_format(arena, "%s%.*s%s", isdigit((unsigned char)*event) ? "_" : "",
				  EVENT_NAME_LIMIT - 8, event, line->event ? "" : "_start");
	for (char *at = stem; *at; at++)
		*at = isalnum((unsigned char)*at) ? *at : '_';
	const char *name = stem;
	for (size_t number = 1; map_get(used, hash_text(0, name)); number++)
		name = arena_format(arena, "%s_%zu", stem, number);
	map_put(used, hash_text(0, name), 1);
	return name;
}

static void put_line(json_object *answer, const char *key, const struct kernel_line *line, const char *name,
		     const char *fetches)
{
	scoped_free char *text =
		xformat("%c:sonde/%s %s%s%s%s%s", kinds[line->kind].letter, name, line->file ?: "",
			line->file ? ":" : "", line->place, *fetches ? " " : "", fetches);
	answer_put_text(answer, key, text);
}

static void add_answer(const struct kernel_definition *line, const char *name, json_object *answers)
{
	json_object *answer = add_object(answers);
	answer_put_text(answer, "event", line->event ? line->event->name : NULL);
	answer_put_text(answer, "site", line->label);
	answer_put_text(answer, "kind", kinds[line->line.kind].name);
	put_line(answer, "definition", &line->line, name, line->readable_fetches);
	put_line(answer, "installed", &line->line, name, line->line.fetches);
	answer_put_text(answer, "kernel_filter", line->filter);
	answer_put_count_note(answer, line->event ? line->event->count_note : NULL);
	answer_put_values(answer, line->site);
}

static struct error *answer_definition(const struct query *query, json_object *answers)
{
	scoped(probe_destroy_at) struct probe *probe = NULL;
	TRY(probe_parse(query->argument, &probe));
	enum probe_use use = query->on_calls ? PROBE_ON_KERNEL_CALLS : PROBE_IN_KERNEL;
	scoped(kernel_access_destroy_at) struct kernel_access *access = NULL;
	if (!query->is_kernel) {
		struct object *object = query->scope.objects[0];
		use = query->on_calls ? PROBE_ON_UPROBE_CALLS : PROBE_BY_UPROBE;
		if (!probe->object || object_is_named(object, probe->object))
			probe->object = object_real_path(object);
	} else if (probe->place.kind == PLACE_EVENT && !query->scope.options->vmlinux) {
		TRY(kernel_access_create(&access));
	}
	scoped(kernel_definitions_deinit) struct kernel_definitions definitions = { 0 };
	TRY(kernel_define(probe, use, query->scope.options, access, &definitions));
	vec_for_each(remark, &definitions.plans.remarks)
		say("%s", *remark);
	say_count_notes(&definitions.plans);
	scoped(map_deinit) struct map names = { 0 };
	vec_for_each(line, &definitions.lines) {
		if (!line->is_loss_counter)
			add_answer(line, name_line(line, &names, &definitions.arena), answers);
	}
	return NULL;
}

static void print_definition(const struct query *query, json_object *answer)
{
	(void)query;
	print_line("%s", answer_text(answer, "definition"));
}

static void print_explanation(const struct query *query, json_object *answer)
{
	(void)query;
	print_line("%s: %s at %s", answer_text(answer, "event") ?: "the start of a call",
		   answer_text(answer, "kind"), answer_text(answer, "site"));
	print_values(answer);
	print_line("    line: %s", answer_text(answer, "installed"));
	if (answer_text(answer, "kernel_filter"))
		print_line("    the kernel's filter: %s", answer_text(answer, "kernel_filter"));
}

const struct query_kind query_definition = { answer_definition, print_definition };
const struct query_kind query_kernel_explanation = { answer_definition, print_explanation };
