/* sonde probe --vars */
#include "cli/probe_query.h"
#include "kernel/probes/lookup.h"
#include "resolve/value/variables.h"

#define WIDEST_COLUMN 32

static struct error *add_site(const struct resolve_scope *scope, struct object *object,
			      const struct place_site *site, json_object *answers)
{
	scoped(arena_deinit) struct arena arena = { 0 };
	const struct variable_summary *variables;
	size_t count;
	TRY(variables_at(scope, object, site, &arena, &variables, &count));
	json_object *answer = add_object(answers);
	answer_put_text(answer, "object", object ? object_path(object) : site->prototype->object);
	if (!site->prototype || site->prototype->has_address)
		answer_put_address(answer, "address", site->address);
	else
		answer_put_text(answer, "address", NULL);
	answer_put_text(answer, "site", site->label);
	json_object *list = put_array(answer, "variables");
	for (size_t i = 0; i < count; i++) {
		json_object *variable = add_object(list);
		answer_put_text(variable, "name", variables[i].name);
		answer_put_text(variable, "type", variables[i].type);
		put_flag(variable, "parameter", variables[i].is_parameter);
		put_flag(variable, "readable", variables[i].is_readable);
		answer_put_text(variable, "location", variables[i].location);
	}
	return NULL;
}

/* An event's fields, and its tracepoint's arguments, are shown as two sites. */
static struct error *find_event(struct kernel_image *image, const char *event, struct place_matches *found)
{
	scoped(kernel_access_destroy_at) struct kernel_access *access = NULL;
	struct event_prototypes prototypes = { 0 };
	if (!image->options->vmlinux)
		TRY(kernel_access_create(&access));
	TRY(kernel_event_prototype(image, access, event, &prototypes));
	struct place_site sites[] = {
		{ .label = arena_format(&found->arena, "the fields of %s", event),
		  .prototype = prototypes.fields },
		{ .label = arena_format(&found->arena, "the arguments of %s, from Linux 6.5 on", event),
		  .prototype = prototypes.arguments },
	};
	size_t count = prototypes.arguments ? 2 : 1;
	vec_push(&found->matches,
		 (struct place_match){ .sites = arena_copy(&found->arena, sites, count, sizeof(*sites)),
				       .site_count = count });
	return NULL;
}

static struct error *find_in_kernel(const struct probe *probe, struct kernel_lookup *lookup,
				    struct resolve_scope *scope, struct place_matches *found)
{
	TRY(kernel_lookup_init(lookup, scope->options, NULL, &found->arena));
	return probe->place.kind == PLACE_EVENT ? find_event(&lookup->image, probe->place.symbol, found)
						: kernel_image_find(&lookup->image, probe, scope, found);
}

static struct error *answer_variables(const struct query *query, json_object *answers)
{
	scoped(probe_destroy_at) struct probe *probe = NULL;
	TRY(probe_parse(query->argument, &probe));
	if (probe->fetch_count || probe->filter)
		return error_new(ERROR_USAGE, "--vars takes only a place; --explain takes a whole probe");
	scoped(place_matches_deinit) struct place_matches found = { 0 };
	scoped(kernel_lookup_deinit) struct kernel_lookup lookup = { 0 };
	struct resolve_scope scope = query->scope;
	TRY(query->is_kernel ? find_in_kernel(probe, &lookup, &scope, &found)
			     : place_find(probe, &scope, &found));
	vec_for_each(remark, &found.remarks)
		say("%s", *remark);
	/* A copy that has no debug information is left out, unless all are like that. */
	scoped_error struct error *first_error = NULL;
	vec_for_each(match, &found.matches) {
		for (size_t i = 0; i < match->site_count; i++) {
			if (match->sites[i].is_stand_in)
				continue;
			scoped_error struct error *error =
				add_site(&scope, match->object, &match->sites[i], answers);
			first_error = first_error ?: take(error);
		}
	}
	return json_object_array_length(answers) ? NULL : take(first_error);
}

static int column_width(json_object *answer, const char *key)
{
	size_t width = 0;
	for (size_t i = 0; i < answer_count(answer, "variables"); i++) {
		size_t length = strlen(answer_text(answer_item(answer, "variables", i), key));
		width = MAX(width, length);
	}
	return (int)MIN(width, WIDEST_COLUMN);
}

static void print_variables(const struct query *query, json_object *answer)
{
	(void)query;
	const char *address = answer_text(answer, "address");
	print_line("%s%s%s", address ?: "", address ? "  " : "", answer_text(answer, "site"));
	int name_width = column_width(answer, "name");
	int type_width = column_width(answer, "type");
	for (size_t i = 0; i < answer_count(answer, "variables"); i++) {
		json_object *variable = answer_item(answer, "variables", i);
		print_line("    %-*s  %-*s  %s%s", name_width, answer_text(variable, "name"), type_width,
			   answer_text(variable, "type"),
			   answer_flag(variable, "readable") ? "" : "not readable: ",
			   answer_text(variable, "location"));
	}
	if (!answer_count(answer, "variables"))
		print_line("    no parameters or local variables");
}

const struct query_kind query_variables = { answer_variables, print_variables };
